package sqldb

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var qualified = regexp.MustCompile("^(\"(?:[^\"]|\"\")+\"|`(?:[^`]|``)+`|[^.\"`]+)\\.(.+)$")

// SplitName reads "orders" or "shop.orders", each part quoted or not. It names
// a table that is yet to be created; [Dialect.Lookup] finds one that exists.
func SplitName(name string) TableName {
	if parts := qualified.FindStringSubmatch(name); parts != nil {
		return TableName{Schema: unquote(parts[1]), Name: unquote(parts[2])}
	}
	return TableName{Name: unquote(name), Visible: true}
}

func unquote(name string) string {
	for _, mark := range []string{`"`, "`"} {
		if len(name) > 2 && strings.HasPrefix(name, mark) && strings.HasSuffix(name, mark) {
			return strings.ReplaceAll(name[1:len(name)-1], mark+mark, mark)
		}
	}
	return name
}

// nearest lists names for a message, starting with those most like the wanted one.
func nearest(wanted string, names []string) string {
	const most = 12
	wanted = strings.ToLower(wanted)
	unshared := func(name string) int { // pairs of letters that only one of the two has
		name = strings.ToLower(name)
		n := len(name) + len(wanted)
		for i := 0; i+2 <= len(wanted); i++ {
			if strings.Contains(name, wanted[i:i+2]) {
				n -= 4
			}
		}
		return n
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(unshared(a), unshared(b)) })
	var shown []string
	for _, name := range names[:min(len(names), most)] {
		shown = append(shown, strconv.Quote(name))
	}
	if len(names) > most {
		shown = append(shown, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(shown, ", ")
}
