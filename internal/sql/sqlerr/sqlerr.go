// Package sqlerr tells which errors of PostgreSQL, MySQL, MariaDB and SQLite
// waiting can mend, for sources, sinks and the ledger alike. It imports no
// driver, so it knows their errors by their methods and their words.
package sqlerr

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// A Class says what to do about an error.
type Class int

const (
	// Unknown is all that is not recognised. It includes the failures of the
	// network, which look alike whatever the server and are the caller's to know.
	Unknown Class = iota
	// Outage passes by itself, or when an operator has mended the server.
	Outage
	// ReadOnly is an outage that a connection may keep when the server is over it.
	ReadOnly
	// Final is a refusal of the statement, its data or its user.
	Final
)

// Passes reports whether waiting mends errors of the class.
func (c Class) Passes() bool { return c == Outage || c == ReadOnly }

// Of returns the class of err.
func Of(err error) Class {
	if err == nil {
		return Unknown
	}
	if errors.As(err, new(passing)) || errors.Is(err, sql.ErrTxDone) {
		return Outage
	}
	if a, ok := AnswerIn(err); ok {
		return a.class()
	}
	if slices.ContainsFunc(messages(err), func(m string) bool { return slices.Contains(lostConnection, m) }) {
		return Outage
	}
	return Unknown
}

// lostConnection has what the drivers say in place of the network's own error.
var lostConnection = []string{"invalid connection", "bad connection", "conn closed"}

// Passing marks err as an [Outage].
func Passing(err error) error { return passing{err} }

type passing struct{ error }

func (e passing) Unwrap() error { return e.error }

// An Answer is an error that a server has given.
type Answer struct {
	// State is the SQLSTATE. SQLite has none.
	State string
	// MySQL is the error's number on MySQL and MariaDB, and SQLite the extended result code.
	MySQL, SQLite int

	message string
}

var mysqlAnswer = regexp.MustCompile(`^Error (\d+)(?: \((\w{5})\))?: `)

// AnswerIn finds a server's answer among the causes of err.
func AnswerIn(err error) (Answer, bool) {
	var postgres interface{ SQLState() string }
	var sqlite interface{ Code() int }
	switch {
	case errors.As(err, &postgres):
		return Answer{State: postgres.SQLState()}, true
	case errors.As(err, &sqlite):
		return Answer{SQLite: sqlite.Code()}, true
	}
	for _, message := range messages(err) {
		if match := mysqlAnswer.FindStringSubmatch(message); match != nil {
			number, _ := strconv.Atoi(match[1]) // the driver's has 16 bits
			return Answer{State: match[2], MySQL: number, message: message}, true
		}
	}
	return Answer{}, false
}

// StateClass returns the first two characters of the SQLSTATE.
func (a Answer) StateClass() string { return a.State[:min(2, len(a.State))] }

// messages returns the texts of the innermost causes of err.
func messages(err error) []string {
	if several, ok := err.(interface{ Unwrap() []error }); ok {
		var all []string
		for _, cause := range several.Unwrap() {
			all = append(all, messages(cause)...)
		}
		return all
	}
	if cause := errors.Unwrap(err); cause != nil {
		return messages(cause)
	} else if err == nil {
		return nil
	}
	return []string{err.Error()}
}

// Reconnect closes the pool's idle connections if err is [ReadOnly]. A session
// stays read-only when its database no longer is, and after a failover it stays
// with the old primary. Call it once the connection that failed is back in the pool.
func Reconnect(ctx context.Context, db *sql.DB, err error) {
	if a, _ := AnswerIn(err); Of(err) != ReadOnly && a.SQLite != sqliteReadOnly {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second) // another user may take the last one first
	defer cancel()
	for range db.Stats().Idle {
		conn, err := db.Conn(ctx)
		if err != nil {
			return
		}
		_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // the error closes the connection
	}
}
