package reel

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"

	"github.com/reel/reel/internal/ledger"
	"github.com/reel/reel/internal/limit"
)

// A KeptReject is a record that a pipeline with KeepRejects has set aside, as
// the transform or the sink that refused it saw it.
type KeptReject struct {
	// Step is the data step that read the record: the one to redo after a fix.
	Step          int64
	Record        Record
	Field, Reason string
}

// Rejects returns the records that the pipeline has set aside and that no redo
// or undo has dealt with since, oldest first. The filter picks the data steps
// that read them. An error ends the sequence.
func (l *Ledger) Rejects(ctx context.Context, pipeline string, filter StepFilter) iter.Seq2[KeptReject, error] {
	return func(yield func(KeptReject, error) bool) {
		schemas := map[string]*Schema{}
		l.client(pipeline).Rejects(ctx, ledger.Filter(filter))(func(r ledger.Reject, err error) bool {
			var record Record
			if err == nil {
				record, err = rejectedRecord(r, schemas)
			}
			return yield(KeptReject{r.Step, record, r.Field, r.Reason}, err) && err == nil
		})
	}
}

// tooLongToKeep leaves the old row and the headers the room that the key and the value do not take.
func tooLongToKeep(r Record) bool {
	return max(len(r.Key), len(r.Value)) > limit.KeptReject ||
		len(r.Key)+len(r.Value)+len(r.Before)+len(storedHeaders(r.Headers)) > 2*limit.KeptReject
}

// keptReject cuts a record to what any ledger can store, and says so in the reason.
func keptReject(step int64, record Record, r Reject) KeptReject {
	kept := KeptReject{Step: step, Record: record, Field: r.Field, Reason: fmt.Sprint(r.Cause)}
	if tooLongToKeep(record) {
		kept.Record.Key = record.Key[:min(len(record.Key), limit.KeptReject)]
		kept.Record.Value = record.Value[:min(len(record.Value), limit.KeptReject)]
		kept.Record.Before, kept.Record.Headers = nil, nil
		kept.Reason += "; the ledger has only its first " + limit.Size(limit.KeptReject) + ", and `reel replay --raw` prints it whole while the source still holds it"
	}
	return kept
}

func rejectRows(kept []KeptReject) (rows []ledger.Reject) {
	schemas := map[*Schema]string{nil: ""}
	for _, k := range kept {
		r := k.Record
		if _, known := schemas[r.Schema]; !known {
			text, _ := json.Marshal(r.Schema) // it has only strings, numbers and booleans
			schemas[r.Schema] = string(text)
		}
		rows = append(rows, ledger.Reject{Step: k.Step, Field: k.Field, Reason: k.Reason,
			Key: r.Key, Value: r.Value, Time: r.Time, Partition: r.Partition, Offset: r.Offset,
			Op: r.Op.String(), Before: r.Before, Headers: storedHeaders(r.Headers), Schema: schemas[r.Schema]})
	}
	return rows
}

// storedHeaders returns a JSON list of pairs in base64, as a name too can be any bytes.
func storedHeaders(headers []Header) []byte {
	if len(headers) == 0 {
		return nil
	}
	pairs := make([][2][]byte, len(headers))
	for i, h := range headers {
		pairs[i] = [2][]byte{[]byte(h.Key), h.Value}
	}
	stored, _ := json.Marshal(pairs) // bytes cannot fail
	return stored
}

// rejectedRecord is the inverse of rejectRows. schemas keeps those that it has read.
func rejectedRecord(row ledger.Reject, schemas map[string]*Schema) (Record, error) {
	var pairs [][2][]byte
	op, err := ParseOp(row.Op)
	if row.Headers != nil {
		err = cmp.Or(err, json.Unmarshal(row.Headers, &pairs))
	}
	if row.Schema != "" && schemas[row.Schema] == nil {
		var s Schema
		err = cmp.Or(err, json.Unmarshal([]byte(row.Schema), &s))
		schemas[row.Schema] = s.Shared()
	}
	if err != nil {
		return Record{}, Permanentf("ledger: a reject of step %d is damaged in reel_rejects: %w", row.Step, err)
	}
	r := Record{Key: row.Key, Value: row.Value, Time: row.Time, Partition: row.Partition, Offset: row.Offset,
		Op: op, Before: row.Before, Schema: schemas[row.Schema]}
	for _, pair := range pairs {
		r.Headers = append(r.Headers, Header{Key: string(pair[0]), Value: pair[1]})
	}
	return r, nil
}
