package sqlsource

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"

	"github.com/reel/reel"
)

// DriverRows runs a statement on a driver's own connection, which spares the
// copying and locking that database/sql does for each row.
func DriverRows(ctx context.Context, conn any, s *Statement) (driver.Rows, error) {
	queryer, ok := conn.(driver.QueryerContext)
	if !ok {
		return nil, WrongDriver(conn)
	}
	args := make([]driver.NamedValue, len(s.Args))
	for i, arg := range s.Args {
		args[i] = driver.NamedValue{Ordinal: i + 1, Value: arg}
	}
	return queryer.QueryContext(ctx, s.SQL, args)
}

// WrongDriver is the error for a pool that another driver serves.
func WrongDriver(conn any) error {
	return reel.Permanentf("the pool's connections are of type %T: open it with this connector's driver", conn)
}

// VisitRows calls visit with the cells of each row. A cell is what text returns
// for a value that is not NULL; it may build on room, which is reused.
func VisitRows(rows driver.Rows, text func(room []byte, i int, v driver.Value) ([]byte, error), visit func([][]byte) error) error {
	values := make([]driver.Value, len(rows.Columns()))
	cells, rooms := make([][]byte, len(values)), make([][]byte, len(values))
	for i := range rooms {
		rooms[i] = make([]byte, 0, 64)
	}
	for {
		err := rows.Next(values)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for i, v := range values {
			if cells[i] = nil; v == nil {
				continue
			}
			if cells[i], err = text(rooms[i][:0], i, v); err != nil {
				return err
			}
			if _, borrowed := v.([]byte); !borrowed {
				rooms[i] = cells[i]
			}
		}
		if err := visit(cells); err != nil {
			return err
		}
	}
}
