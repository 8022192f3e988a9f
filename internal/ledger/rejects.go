package ledger

import (
	"context"
	"iter"
	"slices"
	"time"
)

// A Reject is a row of reel_rejects. Step is the data step that read the record.
type Reject struct {
	Step, Offset                int64
	Partition, Field, Reason    string
	Time                        time.Time
	Key, Value, Before, Headers []byte
	// Schema is stored with the first of a step's rejects that has it, and the others
	// give that one's number.
	Op, Schema string
}

// KeepRejects stores all of a pending step's rejects, in place of any that an
// earlier try stored. They count only once the step is done.
func (c *Client) KeepRejects(ctx context.Context, s *Step, rejects []Reject) error {
	return c.update(ctx, func(tx *Tx) error {
		stored, err := tx.step(s.Number)
		if err != nil || stored == nil || stored.State != StatePending {
			return orStale(err)
		}
		return tx.storeRejects(s, rejects)
	})
}

func (tx *Tx) storeRejects(s *Step, rejects []Reject) error {
	if err := tx.Exec("DELETE FROM reel_rejects WHERE pipeline = @pipeline AND step = ?", s.Number); err != nil {
		return err
	}
	rows := make([][]any, len(rejects))
	holders := map[string]*int64{"": nil}
	for i, r := range rejects {
		var schema []byte
		if _, stored := holders[r.Schema]; !stored {
			holders[r.Schema], schema = new(int64(i)), []byte(r.Schema)
		}
		rows[i] = list(s.Number, i, r.Step, r.Partition, r.Offset, r.Time,
			r.Key, r.Value, r.Field, r.Reason, r.Op, r.Before, r.Headers, holders[r.Schema], schema)
	}
	if err := tx.Insert("reel_rejects", rejectColumns+", record_schema", rows); err != nil {
		return err
	}
	return tx.Exec("UPDATE reel_steps SET rejected = ? WHERE pipeline = @pipeline AND step = ?", len(rejects), s.Number)
}

const rejectColumns = `step, number, data_step, partition_name, record_offset, record_time,
	record_key, record_value, field, reason, record_op, record_before, record_headers, schema_number`

// clearRejects marks the rejects of the data steps first to last as dealt with
// by a later step, which has removed or replaced those steps' output.
func (tx *Tx) clearRejects(by, first, last int64) error {
	return tx.Exec(`UPDATE reel_rejects SET cleared_by = ?
		WHERE pipeline = @pipeline AND data_step BETWEEN ? AND ? AND step < ? AND cleared_by IS NULL`, by, first, last, by)
}

// Rejects returns the records that the pipeline has set aside and that no redo
// or undo has dealt with since, oldest first. The filter picks the data steps
// that read them. See [paged].
func (c *Client) Rejects(ctx context.Context, filter Filter) iter.Seq2[Reject, error] {
	const perPage = 200
	var step, number int64
	return paged(func() ([]Reject, bool, error) {
		page, err := view(ctx, c, func(tx *Tx) (page []Reject, _ error) {
			chosen, err := tx.choose(filter)
			if err != nil {
				return nil, err
			}
			// A redo's rejects can outlive its data step, which then is known by its number alone.
			picked, args := "data_step BETWEEN ? AND ?", list(chosen.First, chosen.Last)
			if chosen.condition != "" {
				picked += " AND EXISTS (SELECT 1 FROM reel_steps WHERE pipeline = @pipeline AND step = kept.data_step" + chosen.condition + ")"
			}
			var r Reject
			var holder *int64
			holders := map[[2]int64][]int{} // the places in the page, by the row that has their schema
			err = tx.Each("SELECT "+rejectColumns+` FROM reel_rejects kept
				WHERE pipeline = @pipeline AND (step = ? AND number > ? OR step > ?) AND step >= ? AND cleared_by IS NULL
				AND 'done' = (SELECT state FROM reel_steps s WHERE s.pipeline = kept.pipeline AND s.step = kept.step)
				AND `+picked+` ORDER BY step, number LIMIT ?`,
				slices.Concat(list(step, number, step, step), args, chosen.args, list(perPage)),
				list(&step, &number, &r.Step, &r.Partition, &r.Offset, &r.Time,
					&r.Key, &r.Value, &r.Field, &r.Reason, &r.Op, &r.Before, &r.Headers, &holder), func() {
					if holder != nil {
						holders[[2]int64{step, *holder}] = append(holders[[2]int64{step, *holder}], len(page))
					}
					page = append(page, r)
				})
			for row, places := range holders {
				if err == nil {
					r.Schema, err = tx.schemaIn(row[0], row[1])
				}
				for _, i := range places {
					page[i].Schema = r.Schema
				}
			}
			return page, err
		})
		return page, len(page) == perPage, err
	})
}

func (tx *Tx) schemaIn(step, number int64) (string, error) {
	var schema []byte
	_, err := tx.One("SELECT record_schema FROM reel_rejects WHERE pipeline = @pipeline AND step = ? AND number = ?", list(step, number), &schema)
	return string(schema), err
}
