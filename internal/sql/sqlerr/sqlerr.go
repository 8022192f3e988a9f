// Package sqlerr tells which errors of PostgreSQL, MySQL, MariaDB and SQLite
// waiting can mend, for sources, sinks and the ledger alike. It imports no
// driver, so it knows their errors by their methods and fields.
package sqlerr

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"reflect"
	"slices"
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
	if slices.ContainsFunc(innermost(err), func(cause error) bool { return slices.Contains(lostConnection, cause.Error()) }) {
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
	for _, cause := range innermost(err) {
		// MySQL's driver has an error with fields, and no methods to read them by.
		if e := reflect.Indirect(reflect.ValueOf(cause)); e.Kind() == reflect.Struct && e.Type().Name() == "MySQLError" {
			a := Answer{MySQL: int(e.FieldByName("Number").Uint()), message: cause.Error()}
			if state := e.FieldByName("SQLState"); state.IsValid() && !state.IsZero() {
				a.State = fmt.Sprintf("%s", state)
			}
			return a, true
		}
	}
	return Answer{}, false
}

// StateClass returns the first two characters of the SQLSTATE.
func (a Answer) StateClass() string { return a.State[:min(2, len(a.State))] }

// innermost returns the causes of err that have no cause.
func innermost(err error) (all []error) {
	if several, ok := err.(interface{ Unwrap() []error }); ok {
		for _, cause := range several.Unwrap() {
			all = append(all, innermost(cause)...)
		}
		return all
	}
	if cause := errors.Unwrap(err); cause != nil {
		return innermost(cause)
	} else if err == nil {
		return nil
	}
	return []error{err}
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
		Discard(conn)
	}
}

// Discard closes a connection for good, so that its pool never hands it out again.
func Discard(conn *sql.Conn) {
	_ = conn.Raw(func(any) error { return driver.ErrBadConn }) // the error is the request
}
