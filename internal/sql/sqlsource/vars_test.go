package sqlsource_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestVarsStayData(t *testing.T) {
	texts := []string{"", "plain", `' OR '1'='1`, `\' OR 1=1 -- `, "a\\", "?$1 :text ${x} /* \"\n", "é表😀", "17"}
	on(t, "", func(d *database) {
		collation := ""
		if d.isMySQL() {
			collation = " CHARACTER SET utf8mb4 COLLATE utf8mb4_unicode_ci"
		}
		d.exec("CREATE TABLE notes (id int PRIMARY KEY, note varchar(40)" + collation + ", day date)")
		d.insert("notes", len(texts), func(i int) string {
			return fmt.Sprintf("%d, '%s', '2021-01-0%[1]d'", i, strings.ReplaceAll(texts[i-1], "'", "''"))
		})
		db := d.pool(d.url)
		read := func(query string, vars map[string]any, setup ...string) string {
			o := byID(query)
			o.Vars, o.Setup = vars, setup
			return ids(d.follow(d.sourceOn(db, o), 2).drain())
		}
		for i, text := range texts {
			d.equal([]string{text, read("SELECT id FROM notes WHERE note = :text", map[string]any{"text": text})}, text, fmt.Sprint(i+1))
		}
		vars := map[string]any{"ids": []int{1, 2, 3, 5}, "day": "2021-01-02", "n": -1, "none": nil, "yes": true, "texts": texts[2:4]}
		d.equal([]string{
			read("SELECT id FROM notes WHERE id IN (:ids) AND day >= :day AND id-:n < 6 AND :none IS NULL AND :yes AND note <> ':ids'", vars),
			read("SELECT id FROM notes WHERE note IN (:texts)", vars),
		}, "2 3", "3 4")
		setup := map[string][2]string{
			"postgres": {"SET LOCAL reel.day = :day", "current_setting('reel.day')::date"},
			"sqlite":   {"CREATE TEMP VIEW chosen AS SELECT :day AS day", "(SELECT day FROM chosen)"},
		}[d.kind]
		if d.isMySQL() {
			setup = [2]string{"SET @day = :day", "@day"}
		}
		d.equal([]string{read("SELECT id FROM notes WHERE day = "+setup[1], vars, setup[0])}, "2")
	})
}

// Where a backslash is read the other way, :text stands within a string.
func TestVarsStayDataHoweverBackslashesAreRead(t *testing.T) {
	on(t, "", func(d *database) {
		setup, query := "SET LOCAL standard_conforming_strings = off", `SELECT id FROM t WHERE '\'' = 'a :text' AND '\'' <> ''`
		if d.isMySQL() {
			setup, query = "SET sql_mode = 'NO_BACKSLASH_ESCAPES'", `SELECT id FROM t WHERE '\' = 'a :text' /* ' */`
		} else if d.kind != "postgres" {
			return
		}
		d.exec("CREATE TABLE t (id int PRIMARY KEY)")
		o := byID(query)
		o.Vars, o.Setup = map[string]any{"text": "OR null LIKE"}, []string{setup}
		d.refused(d.refusal(o), "syntax")
	})
}
