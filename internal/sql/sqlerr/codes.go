package sqlerr

import (
	"cmp"
	"regexp"
	"slices"
)

func (a Answer) class() Class {
	if a.SQLite != 0 {
		return sqliteClass(a.SQLite)
	}
	return cmp.Or(mysqlClass(a.MySQL, a.message), stateClass(a))
}

// stateClass goes by the SQLSTATE, which is all that PostgreSQL gives.
func stateClass(a Answer) Class {
	switch a.State {
	case "25006":
		return ReadOnly
	case "25P03", "25P04", // the server has ended a transaction that took too long
		"55006", "55P03", // an object in use, a lock
		"58000", "58030", // the operating system, the disk
		"HV00N": // a foreign server is away
		return Outage
	case "40002", "53400": // a deferred constraint, a configured limit: not as the rest of their classes
		return Final
	}
	switch a.StateClass() {
	case "08", // connections, and all that PgBouncer has to say
		"40",       // deadlocks and conflicts
		"53",       // disk, memory, too many connections
		"57", "70", // shutdown, start-up, a cancelled or killed statement
		"72": // a snapshot that is too old
		return Outage
	case "0A", "54", // unsupported features, fixed limits
		"21", "22", "23", "44", // bad data, broken constraints
		"28",             // refused logins
		"2B",             // something depends on what is to be dropped
		"3D", "3F", "42", // missing objects, bad SQL, missing grants
		"45", "P0": // raised by a routine
		return Final
	}
	return Unknown
}

// MySQL and MariaDB file most errors under the SQLSTATE HY000, and some outages under 42000.
var (
	mysqlReadOnly = []int{1036, 1223, 1792, 1836, 1874}
	mysqlOutages  = slices.Concat(
		[]int{3, 1021, 1026, 1114, 1598, 1878, 3675},                // a full disk
		[]int{5, 23, 1037, 1041, 1135},                              // no memory, files or threads
		[]int{1040, 1129, 1203, 1226, 1461, 1637},                   // too many connections, statements or transactions
		[]int{1015, 1020, 1205, 1213, 1412, 1615, 1689, 3058, 3572}, // locks and conflicts
		[]int{1053, 1317, 1927, 1969, 3024, 3032, 3168, 3169, 4031}, // shutdown, offline mode, a killed statement or session
		[]int{1180, 1181, 1297, 3100, 3101},                         // a cluster that cannot commit for now
		[]int{1429, 2002, 2003, 2006, 2013, 9001, 9002},             // a proxy or a federated table has lost its server
	)
	mysqlFinal = []int{1038, 1153, 1193, 1265, 1267, 1271, 1273, 1356, 1364, 1366, 1467, 1525, 3098, 3105, 3750, 3819, 4084}

	// Some numbers stand for several causes, which only the message tells apart.
	readOnlyOption = regexp.MustCompile(`read[-_]only`)
	fullDisk       = regexp.MustCompile(`(?i)\b(errno|error|errcode):? (28|122)\b`)
)

func mysqlClass(number int, message string) Class {
	const optionPrevents = 1290
	cannotUseFile := slices.Contains([]int{1, 1004, 1005, 1016, 1030}, number)
	switch {
	case slices.Contains(mysqlReadOnly, number), number == optionPrevents && readOnlyOption.MatchString(message):
		return ReadOnly
	case slices.Contains(mysqlOutages, number), cannotUseFile && fullDisk.MatchString(message):
		return Outage
	case slices.Contains(mysqlFinal, number):
		return Final
	}
	return Unknown
}

// sqliteReadOnly is no outage, as no failover ends it. But a connection that has
// opened its file for reading does not see that the file has become writable.
const sqliteReadOnly = 8

func sqliteClass(code int) Class {
	const (
		badSQL, denied, corrupt, tooBig, constraint, mismatch, unauthorised, outOfRange, notADatabase = 1, 3, 11, 18, 19, 20, 23, 25, 26
		busy, locked, noMemory, interrupted, ioError, full, cannotOpen, lockRace, schemaChanged       = 5, 6, 7, 9, 10, 13, 14, 15, 17
		fileMoved                                                                                     = sqliteReadOnly | 4<<8
	)
	switch code & 0xff {
	case busy, locked, noMemory, interrupted, ioError, full, cannotOpen, lockRace, schemaChanged:
		return Outage
	case badSQL, denied, corrupt, tooBig, constraint, mismatch, unauthorised, outOfRange, notADatabase:
		return Final
	}
	if code == fileMoved {
		return Final
	}
	return Unknown
}
