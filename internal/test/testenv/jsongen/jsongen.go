// Package jsongen generates JSON for property tests.
package jsongen

import (
	"strings"

	"pgregory.net/rapid"
)

var (
	space  = rapid.SampledFrom([]string{"", "", "", " ", "\r\n\t"})
	number = rapid.StringMatching(`-?(0|[1-9]\d{0,21})(\.\d{1,20})?([eE][-+]?\d{1,2})?`)
	quoted = rapid.StringMatching(`"([a-c]|[a-z ,:{}\[\]\x7f]{0,12}|[é€😀\x{fffd}\x{2028}]|\\["\\/bfnrt]|\\u(00[01eE][09aF]|d83d\\uDE00|ffff)){0,4}"`)
)

// Value generates valid JSON, nested at most so deep, in all the ways to spell it.
func Value(depth int) *rapid.Generator[string] {
	kinds := []*rapid.Generator[string]{quoted, number, rapid.SampledFrom([]string{"null", "true", "false"})}
	if depth > 0 {
		kinds = append(kinds, Object(depth), enclosed("[", Value(depth-1), "]"))
	}
	return joined(space, rapid.OneOf(kinds...), space)
}

// Object is like [Value] for objects, some of which repeat a name.
func Object(depth int) *rapid.Generator[string] {
	return enclosed("{", joined(space, quoted, space, rapid.Just(":"), Value(depth-1)), "}")
}

func enclosed(opening string, member *rapid.Generator[string], closing string) *rapid.Generator[string] {
	members := rapid.Map(rapid.SliceOfN(member, 0, 5), func(all []string) string { return strings.Join(all, ",") })
	return joined(rapid.Just(opening), members, space, rapid.Just(closing))
}

func joined(parts ...*rapid.Generator[string]) *rapid.Generator[string] {
	return rapid.Custom(func(t *rapid.T) (text string) {
		for _, part := range parts {
			text += part.Draw(t, "part")
		}
		return text
	})
}
