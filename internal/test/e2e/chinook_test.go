package e2e

import (
	"encoding/json"
	"fmt"
	"math/big"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/reel/reel/internal/test/testenv"
)

func TestChinook(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, db *database) {
		testenv.Kafka(t)
		tables := loadChinook(t, db)
		if len(tables) != 11 {
			t.Fatalf("Chinook has 11 tables, not %v", tables)
		}
		out, back := []string{"run", "--until-empty"}, []string{"run", "--until-empty"}
		var invoices *topic
		ledger := testenv.SQLite(t)
		add := func(args []string, source, sink settings) []string {
			return append(args, newPipeline(t, settings{"ledger": ledger, "source": source, "sink": sink}).file)
		}
		for _, table := range tables {
			k := newTopic(t, 2)
			if strings.EqualFold(table, "invoice") {
				invoices = k
			}
			createLike(db, table, table+"_existing")
			out = add(out, db.table(table), k.settings())
			back = add(back, k.settings(), db.table(table+"_existing"))
			back = add(back, k.settings(), db.table(table+"_created"))
		}
		run(t, out...)
		run(t, back...)
		for _, table := range tables {
			db.expectCopy(table, table+"_existing", nil)
			db.expectCopy(table, table+"_created", ignoreWidth)
		}
		t.Run("kcat", func(t *testing.T) { expectInvoices(t, invoices) })
	})
}

// loadChinook fills the database and returns the names of its tables.
func loadChinook(t *testing.T, db *database) []string {
	read := func(file string) []byte {
		data, err := os.ReadFile(testenv.Data(t, file))
		must(t, err)
		return data
	}
	// The scripts begin by making a database of a fixed name.
	loadScript := func(file string) {
		script := string(read(file))
		db.exec(script[strings.Index(script, "CREATE TABLE"):])
	}
	switch db.dialect {
	case "postgres":
		loadScript("chinook_postgres.sql")
		return db.column("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
	case "mysql":
		loadScript("chinook_mysql.sql")
		return db.column("SHOW TABLES")
	default:
		must(t, os.WriteFile(strings.TrimPrefix(db.url, "sqlite:"), read("chinook.sqlite"), 0o600))
		return db.column("SELECT name FROM sqlite_master WHERE type = 'table'")
	}
}

// createLike makes an empty table with the columns and key of another.
func createLike(db *database, original, name string) {
	db.t.Helper()
	switch db.dialect {
	case "postgres":
		db.exec(fmt.Sprintf("CREATE TABLE %s (LIKE %s INCLUDING ALL)", name, original))
	case "mysql":
		db.exec(fmt.Sprintf("CREATE TABLE %s LIKE %s", name, original))
	default:
		ddl := db.column("SELECT sql FROM sqlite_master WHERE name = '" + original + "'")[0]
		db.exec(strings.Replace(ddl, original, name, 1))
	}
}

var (
	timeSeparator = regexp.MustCompile(`^('?\d{4}-\d\d-\d\d)T`)
	trailingZeros = regexp.MustCompile(`^([-\d: ]+)(?:\.0+|(\.\d*[1-9])0+)$`)
)

// ignoreWidth removes what a wider type adds to the same value: a table made
// from JSON alone cannot know the original's scale, nor that a text was a time.
func ignoreWidth(cell string) string {
	return trailingZeros.ReplaceAllString(timeSeparator.ReplaceAllString(cell, "$1 "), "$1$2")
}

func expectInvoices(t *testing.T, k *topic) {
	out, err := exec.CommandContext(t.Context(), testenv.Program(t, "kcat"), "-C", "-e", "-q", "-b", k.broker, "-t", k.name).Output()
	must(t, err)
	count, sum := 0, new(big.Rat)
	for line := range strings.Lines(string(out)) {
		var invoice struct{ Total json.Number }
		must(t, json.Unmarshal([]byte(line), &invoice))
		total, ok := new(big.Rat).SetString(invoice.Total.String())
		if !ok {
			t.Fatalf("an invoice has no total: %s", line)
		}
		count++
		sum.Add(sum, total)
	}
	if count != 412 || sum.Cmp(big.NewRat(232860, 100)) != 0 {
		t.Errorf("kcat sees %d invoices summing to %s, want 412 and 2328.60", count, sum.FloatString(20))
	}
}
