package mysql

import (
	"errors"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/reel/reel/internal/sql/sqlerr"
	"github.com/reel/reel/internal/sql/sqlsink"
)

const errRowTooLarge = 1118

var (
	// refusalNumbers are the errors of bad data whose SQLSTATE does not say so.
	refusalNumbers = slices.Concat(
		[]uint16{1265, 1300, 1364, 1366, 1367, 1526, 1591, 1748, 3819, 3854, 3988, 6136},
		[]uint16{1117, errRowTooLarge},               // too many columns, or too much in them
		[]uint16{3751, 3752, 3905, 3906, 3907, 3908}, // a value that an index on an expression cannot take
		[]uint16{1643, 1644},                         // SIGNAL, with any SQLSTATE
	)
	// otherClasses are the server's own classes of SQLSTATE that do not blame the data.
	// Any other does, or is one that a trigger has made up.
	otherClasses = []string{"\x00\x00", "01", "02", "08", "0A", "0K", "20", "24", "25", "28", "2F", "35", "3D", "40", "42", "70", "HY", "XA"}
)

func (*sinkDialect) Fault(err error) sqlsink.Fault {
	const lockTimeout, deadlock, unsupported = 1205, 1213, 1235
	failure, ok := errors.AsType[*mysql.MySQLError](err)
	switch {
	case !ok:
	case failure.Number == lockTimeout, failure.Number == deadlock:
		return sqlsink.Locked
	case sqlerr.Of(failure).Passes():
	case failure.Number == unsupported && strings.Contains(failure.Message, "CAST-ing"): // a document that a multi-valued index cannot take
		return sqlsink.Refused
	case slices.Contains(refusalNumbers, failure.Number), !slices.Contains(otherClasses, string(failure.SQLState[:2])):
		return sqlsink.Refused
	}
	return sqlsink.Other
}
