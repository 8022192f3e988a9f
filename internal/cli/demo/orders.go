package demo

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize"
)

const createOrders = `CREATE TABLE orders (id INTEGER PRIMARY KEY, customer TEXT NOT NULL, cents INTEGER NOT NULL)`

// errMismatch is how the demo fails when reel has not kept its promise.
var errMismatch = errors.New("the warehouse does not match the shop")

// sell adds n orders to the shop, the same ones in every run, and takes them all
// the way to the warehouse.
func (s *stage) sell(ctx context.Context, n int) error {
	_, err := s.shop.ExecContext(ctx, `
		WITH RECURSIVE n(id) AS (SELECT ? UNION ALL SELECT id + 1 FROM n WHERE id < ?)
		INSERT INTO orders SELECT id, 'customer ' || (id * 31 % 500), 100 + id * 7919 % 9900 FROM n`,
		s.placed+1, s.placed+n)
	s.placed += n
	if err != nil {
		return err
	}
	if err := s.drain(ctx, s.publish); err != nil {
		return err
	}
	return s.drain(ctx, s.load)
}

type totals struct{ rows, ids, cents int64 }

func (t totals) String() string {
	return fmt.Sprintf("%s rows, %s different orders, worth %s.%02d", number(t.rows), number(t.ids), number(t.cents/100), t.cents%100)
}

func number(n int64) string { return humanize.Comma(n) }

func total(ctx context.Context, db *sql.DB) (t totals, err error) {
	err = db.QueryRowContext(ctx, "SELECT COUNT(*), COUNT(DISTINCT id), COALESCE(SUM(cents), 0) FROM orders").
		Scan(&t.rows, &t.ids, &t.cents)
	return t, err
}

// compare shows the totals of both ends, and returns errMismatch if they differ.
func (s *stage) compare(ctx context.Context) error {
	shop, err := total(ctx, s.shop)
	if err != nil {
		return err
	}
	warehouse, err := total(ctx, s.warehouse)
	if err != nil {
		return err
	}
	s.say("shop:      %s", shop)
	s.say("warehouse: %s", warehouse)
	if shop != warehouse {
		return errMismatch
	}
	return nil
}
