package typemap

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/test/compat"
)

const generatedFromHere = "<!-- The rest is generated from the table of types: go test ./internal/sql/typemap -run Generated -update -->\n"

func TestGeneratedPage(t *testing.T) {
	const path = "../../../docs/reference/types.md"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	head, _, _ := strings.Cut(strings.ReplaceAll(string(page), "\r\n", "\n"), generatedFromHere)
	compat.CheckGenerated(t, path, head+generatedFromHere+spellingsTable()+readingsTable())
}

func spellingsTable() string {
	table := "\n## Created columns\n\nThe first row that fits counts.\n\n| Type | Up to | PostgreSQL | MySQL, MariaDB | SQLite |\n|---|---|---|---|---|\n"
	units := map[reel.ColumnType]string{
		reel.TypeInteger: "bits", reel.TypeFloat: "bits", reel.TypeDecimal: "digits", reel.TypeText: "characters", reel.TypeBytes: "bytes",
		reel.TypeTime: "places", reel.TypeTimestamp: "places", reel.TypeTimestampTZ: "places",
	}
	for _, s := range spellings {
		upTo := ""
		if s.upTo > 0 {
			upTo = fmt.Sprint(s.upTo, " ", units[s.kind])
		}
		table += fmt.Sprintf("| `%s` | %s | `%s` | `%s` | `%s` |\n", s.kind, upTo, s.postgres, s.mysql, s.sqlite)
	}
	return table
}

func readingsTable() string {
	table := "\n## Source columns\n\nAll other types are `text`. In SQLite's names, `*` stands for any text.\n\n| Type | PostgreSQL | MySQL, MariaDB | SQLite |\n|---|---|---|---|\n"
	sizes := map[reel.ColumnType]string{reel.TypeDecimal: "(p,s)", reel.TypeText: "(n)", reel.TypeBytes: "(n)"}
	systems := []string{MySQL, Postgres, SQLite} // the first has the most types, and gives the order
	var types []string
	names := map[[2]string]string{}
	for _, kind := range spellings {
		for _, system := range systems {
			for _, r := range readings[system] {
				name := r.column.TypeName()
				if r.sized {
					name += cmp.Or(sizes[r.column.Type], "(f)")
				}
				if r.column.Type == kind.kind && !slices.Contains(types, name) {
					types = append(types, name)
				}
				names[[2]string{name, system}] = "`" + strings.ReplaceAll(r.names, ", ", "`, `") + "`"
			}
		}
	}
	for _, name := range types {
		table += fmt.Sprintf("| `%s` | %s | %s | %s |\n", name, names[[2]string{name, Postgres}], names[[2]string{name, MySQL}], names[[2]string{name, SQLite}])
	}
	return table
}
