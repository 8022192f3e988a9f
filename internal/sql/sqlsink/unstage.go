package sqlsink

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"strings"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqldb"
)

// unstage copies a stage into its table, in the transaction of the step's marker.
//
// Each of the writer's tasks commits its rows at once, and a task that runs twice
// gives them the same numbers twice. So a stage with the right count of rows, all
// numbered differently, holds each task's rows once. A late task can only add
// more, which the count after the copy would show. Counting the stage, and not
// the rows affected, leaves the table's triggers and rules free to do as they like.
func (s *sink) unstage(ctx context.Context, conn *sql.Conn, stage *Stage, step, want int64) error {
	statements, ranked, err := s.copyStatements(ctx, conn, stage, step)
	if err != nil {
		return err
	}
	count := func(distinct string) error {
		var rows, different int64
		_, err := sqldb.First(ctx, conn, s.dialect.(Stages).Latest("SELECT COUNT(*), COUNT("+distinct+RowColumn+") FROM "+stage.Quoted), nil, &rows, &different)
		if err == nil && (rows != want || different != want) {
			err = fmt.Errorf("the stage holds %d rows with %d different numbers, and the job made %d: a task ran twice, or the server lost rows", rows, different, want)
		}
		return err
	}
	if err := count("DISTINCT "); err != nil {
		return err
	}
	if err := stage.checkKeys(ctx, conn); err != nil {
		return err
	}
	if err := s.home.rows.checkStaged(ctx, conn, stage); err != nil {
		return err
	}
	if err := stage.checkOrder(ctx, conn, ranked); err != nil {
		return err
	}
	for _, statement := range statements {
		if err := sqldb.Exec(ctx, conn, statement); err != nil {
			return err
		}
	}
	if err := count(""); err != nil {
		return err
	}
	return s.home.stageReaches(ctx, conn, stage)
}

// checkKeys refuses a NULL in a key, as Write does. The copy would take all such
// rows for one, and a column that allows NULL or fills it in would not object.
func (stage *Stage) checkKeys(ctx context.Context, conn *sql.Conn) error {
	for _, f := range stage.Fields {
		if !stage.target.Upsert || !f.Column.IsKey {
			continue
		}
		var rows int64
		_, err := sqldb.First(ctx, conn, "SELECT COUNT(*) FROM "+stage.Quoted+" WHERE "+f.Staged+" IS NULL", nil, &rows)
		if err != nil {
			return err
		} else if rows > 0 {
			return reel.Permanentf("%q is NULL in %d of the step's rows: %w: leave those rows out in engine.sql", f.Name, rows, errKeyMissing)
		}
	}
	return nil
}

// checkOrder refuses an upsert in which chance would choose among the rows of a key.
func (stage *Stage) checkOrder(ctx context.Context, conn *sql.Conn, ranked string) error {
	if !stage.target.Upsert || stage.Ordered {
		return nil
	}
	var repeated int64
	_, err := sqldb.First(ctx, conn, "SELECT COUNT(*) FROM "+ranked+" WHERE _reel_age = 2", nil, &repeated)
	if err != nil || repeated == 0 {
		return err
	}
	var names []string
	for _, c := range stage.target.Key {
		names = append(names, strconv.Quote(c.Name))
	}
	return reel.Permanentf("the step has several rows for %d of the values of key %s, in no known order, so an old row could win: "+
		"end engine.sql with an ORDER BY that puts the newest row last, or have it give one row for each key", repeated, strings.Join(names, ", "))
}

// copyStatements have the effect of applying the rows one by one, in order. For an upsert
// they read ranked, which is the stage with each row's _reel_age: 1 for the last of its key.
func (s *sink) copyStatements(ctx context.Context, conn *sql.Conn, stage *Stage, step int64) (statements []string, ranked string, err error) {
	t, stages, shape := stage.target, s.dialect.(Stages), new(Shape)
	var values, keys, namedKeys, sameKey []string
	for _, f := range stage.Fields {
		value, err := stages.Unstage(ctx, conn, t, f)
		if err != nil {
			return nil, "", err
		}
		shape.Columns, values = append(shape.Columns, f.Column), append(values, value)
		if f.Column.IsKey {
			keys, namedKeys = append(keys, value), append(namedKeys, value+" AS "+f.Staged)
			sameKey = append(sameKey, t.Quoted+"."+f.Column.Quoted+" = s."+f.Staged)
		}
	}
	if t.step != nil {
		shape.Columns, values = append(shape.Columns, t.step), append(values, strconv.FormatInt(step, 10))
	}
	selection := "SELECT " + strings.Join(values, ", ") + " FROM "
	if !t.Upsert {
		return []string{stages.InsertFrom(t, shape, selection+stage.Quoted)}, "", nil
	}
	if stage.deletes {
		statements = append(statements, stages.DeleteFrom(t,
			fmt.Sprintf("SELECT %s FROM %s WHERE %s IS NOT NULL", strings.Join(namedKeys, ", "), stage.Quoted, DeleteColumn), strings.Join(sameKey, " AND ")))
	}
	ranked = fmt.Sprintf("(SELECT s.*, ROW_NUMBER() OVER (PARTITION BY %s ORDER BY %s DESC) AS _reel_age FROM %s s) s",
		strings.Join(keys, ", "), RowColumn, stage.Quoted)
	last := selection + ranked + " WHERE _reel_age = 1 AND " + DeleteColumn + " IS NULL ORDER BY " + RowColumn
	return append(statements, stages.InsertFrom(t, shape, last)), ranked, nil
}
