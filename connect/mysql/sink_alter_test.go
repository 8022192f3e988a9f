package mysql

import (
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqldb"
	"github.com/reel/reel/internal/sql/sqlsink"
)

func TestDefaultIsNeverAName(t *testing.T) {
	for text, want := range map[string]string{"-1.5": "-1.5", "NaN": "'NaN'", "-Infinity": "'-Infinity'"} {
		if got := new(sinkDialect).Default(&reel.Column{Type: reel.TypeDecimal}, "decimal(4,2)", []byte(text)); got != want {
			t.Errorf("the default %s is written as %s", text, got)
		}
	}
}

func TestDefinitionIsNotTakenFromAnotherColumnsDefault(t *testing.T) {
	quoted := server.Quote("` varchar(50) DEFAULT '")
	created := "CREATE TABLE `t` (\n  " + server.Quote("a\n  `") + " varchar(50) DEFAULT '` int, data',\n  " + quoted + " int\n)"
	if got, err := redefine(created, sqlsink.Change{Column: &sqlsink.Column{Column: new(sqldb.Column), Quoted: quoted}, Type: "bigint"}); err == nil {
		t.Errorf("the column is redefined as %s", got)
	}
}
