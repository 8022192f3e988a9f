package mysql

import (
	"context"
	"database/sql/driver"
	"fmt"
	"time"
)

// driverConn is all that database/sql uses of the driver's connection.
type driverConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.ExecerContext
	driver.QueryerContext
	driver.NamedValueChecker
	driver.Pinger
	driver.SessionResetter
	driver.Validator
}

// boundedConnector prepares each connection within a time limit, and makes a
// transaction's context bound its COMMIT and ROLLBACK too. The driver's own wait
// for as long as a silent connection stays open.
type boundedConnector struct {
	driver.Connector
	timeout time.Duration
}

func (c boundedConnector) Connect(ctx context.Context) (driver.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	conn, err := c.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	full, ok := conn.(driverConn)
	if !ok {
		conn.Close()
		return nil, fmt.Errorf("this version of the MySQL driver is not supported: its %T lacks a method", conn)
	}
	if _, err := full.ExecContext(ctx, prepareSession, nil); err != nil {
		conn.Close()
		return nil, err
	}
	return boundedConn{full}, nil
}

type boundedConn struct{ driverConn }

func (c boundedConn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	if _, err := c.driverConn.BeginTx(ctx, options); err != nil {
		return nil, err
	}
	return boundedTx{ctx, c.driverConn}, nil
}

type boundedTx struct {
	ctx  context.Context
	conn driverConn
}

func (tx boundedTx) Commit() error   { return tx.end("COMMIT") }
func (tx boundedTx) Rollback() error { return tx.end("ROLLBACK") }

func (tx boundedTx) end(statement string) error {
	_, err := tx.conn.ExecContext(tx.ctx, statement, nil)
	if err != nil {
		tx.conn.Close() // it may still be in the transaction
	}
	return err
}
