package sqlsink

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/format/jsonrow"
	"github.com/reel/reel/internal/schema"
	"github.com/reel/reel/internal/sql/sqldb"
)

// A tombstone must delete the row that its key wrote, but a row's key columns
// come from the record's value, and a delete that finds no row is no error. So
// the key of every record that has a value is read as a tombstone's would be, and
// compared with its row. Tombstones are rejected where that shows a difference.
type keyReader struct {
	parsers [2]jsonrow.Parser // for an envelope, and for its payload
	single  [1]jsonrow.Field
	wrapped []byte // a sole value, as an array
	picked  []jsonrow.Field
	cells   []Cell

	target  *Target // of the layouts
	layouts schema.Cache[keyLayout]

	// bare and quoted say that a key of that form has named its row.
	bare, quoted bool
	strays       strays
	// held has the step's keys that look like JSON and are also the text of a row's key.
	held map[string]bool
}

var (
	errTombstone  = errors.New("a record without a value (a tombstone) cannot be inserted: use mode upsert, where it deletes its row")
	errNoKey      = errors.New("a tombstone needs a key to say which row it deletes")
	errNoRow      = errors.New("no row can have the key") // which is no reject
	errKeyNotText = errors.New("the tombstone's key is not UTF-8 text")
	errTwoRows    = errors.New(`the tombstone's key could be JSON or the key's own text, which are two rows: write keys as objects, like {"id":"a"}`)
)

// decodeTombstone goes by the old row where there is one, as that names its columns.
func (r *Rows) decodeTombstone(record *reel.Record) (field string, err error) {
	t, k, key := r.Target, &r.keys, record.Key
	switch {
	case !t.Upsert:
		return "", errTombstone
	case record.Op == reel.OpTruncate:
		r.Shape = r.truncation
		return "", nil
	case record.Op != 0 && record.Op != reel.OpDelete:
		return "", fmt.Errorf("its op is %s, and it has no value: make it a delete, or give it its row", record.Op)
	case !t.exists && (key != nil || record.Before != nil):
		return "", nil
	case record.Before != nil:
		if parts := keyOfRow(t, &k.parsers[0], record.Before); parts != nil {
			return r.deleteBy(parts)
		}
	}
	switch {
	case key == nil:
		return "", errNoKey
	case k.strays.suspects(key):
		return "", fmt.Errorf("the tombstone does not tell which row to delete, since records' keys differ from their rows': %s. "+
			"Make the sink's key the record's key, and leave it unchanged in a transform; "+
			"then remove the rows with such keys, and write them again with `reel reset --to-earliest`", k.strays.example)
	}
	parts, decoded := k.read(t, record)
	switch {
	case decoded && t.keyIsFreeText() && (k.held[string(key)] || key[0] == '"' && k.bare && !k.quoted):
		return "", errTwoRows
	case parts == nil && k.held[string(key)]:
		parts = k.whole(t, key)
	case parts == nil && !isText(key):
		return "", errKeyNotText
	case parts == nil:
		return "", fmt.Errorf("the tombstone's key %s must be a JSON array or object of the values for (%s): give the key columns the names that the keys use",
			schema.Excerpt(key), Names(t.Key))
	}
	return r.deleteBy(parts)
}

func (r *Rows) deleteBy(parts []jsonrow.Field) (field string, err error) {
	if field, err := r.convertKey(parts); err != nil {
		return field, err
	}
	r.Cells, r.Shape = append(r.Cells, r.keys.cells...), r.deletion
	return "", nil
}

func isText(key []byte) bool { return utf8.Valid(key) && bytes.IndexByte(key, 0) < 0 }

// convertKey fills r.keys.cells.
func (r *Rows) convertKey(parts []jsonrow.Field) (field string, err error) {
	k := &r.keys
	k.cells = slices.Grow(k.cells[:0], len(parts))[:len(parts)]
	for i, c := range r.Target.Key {
		if parts[i].Kind == jsonrow.Null {
			return c.Name, errKeyMissing
		}
		if r.namesNoRow(c, parts[i].Value) {
			return c.Name, errNoRow
		}
		if v := &parts[i].Value; c.shunsCodes && schema.LooksLikeCode(v.Text) && !spellsNumber(v.Text) {
			return c.Name, schema.Misfit(v, c.Declared, errCodeKey)
		}
		if err := r.convert(c, &parts[i].Value, &k.cells[i]); err != nil {
			return c.Name, err
		}
	}
	return "", nil
}

// compareKey notes whether a tombstone with the record's key would delete the present row.
func (r *Rows) compareKey(record *reel.Record) {
	t, k, key := r.Target, &r.keys, record.Key
	if k.strays.full() {
		return
	}
	first := &r.byColumn[t.Key[0].place]
	if looksEncoded(first.Text) && t.keyIsFreeText() {
		k.hold(string(first.Text))
	}
	if t.Key[0].Type == reel.TypeInteger && len(t.Key) == 1 && bytes.Equal(key, first.Text) {
		k.strays.agreed = true // the commonest case, at the least cost
		return
	}
	parts, decoded := k.read(t, record)
	switch {
	case parts == nil && t.keyIsFreeText() && bytes.Equal(key, first.Text):
		// A tombstone finds it among the held keys, or is rejected by itself.
	case parts != nil && r.isPresentKey(parts):
		k.strays.agreed, k.bare, k.quoted = true, k.bare || !decoded && first.Kind == jsonrow.String, k.quoted || decoded && key[0] == '"'
	default:
		if k.strays.example == "" {
			k.strays.example = fmt.Sprintf("the key %q wrote the row whose %s is %q", schema.Excerpt(key), t.Key[0].Name, schema.Excerpt(first.Text))
		}
		k.strays.add(key)
	}
}

func (r *Rows) isPresentKey(parts []jsonrow.Field) bool {
	if _, err := r.convertKey(parts); err != nil {
		return false
	}
	for i, c := range r.Target.Key {
		named, written := &r.keys.cells[i], &r.byColumn[c.place]
		same := bytes.Equal(named.Text, written.Text)
		switch {
		case schema.IsJSON(c.Type):
			same = same && named.Kind == written.Kind
		case !same && (c.Type == reel.TypeDecimal || c.Type == reel.TypeFloat):
			same = schema.SameNumber(named.Text, written.Text)
		}
		if !same {
			return false
		}
	}
	return true
}

// looksEncoded is true for JSON that is not its own text, and for what Kafka
// Connect's string converter makes of a key.
func looksEncoded(key []byte) bool {
	return len(key) > 0 && (key[0] == '"' || key[0] == '{' || key[0] == '[') && jsonrow.Valid(key) || bytes.HasPrefix(key, []byte("Struct{"))
}

// split returns a key's value for each key column, or nil, and whether it had to
// decode JSON for that. A sole JSON column holds the key's JSON itself.
func (k *keyReader) split(t *Target, key []byte) (parts []jsonrow.Field, decoded bool) {
	sole := len(t.Key) == 1
	switch {
	case !isText(key):
		return nil, false
	case sole && (!looksEncoded(key) || schema.IsJSON(t.Key[0].Type) && key[0] != '"'):
		return k.whole(t, key), false
	}
	key = bytes.TrimSpace(key)
	if bytes.HasPrefix(key, []byte("{")) {
		fields, _ := k.parsers[0].Object(key) // what is not JSON has none
		if inKeyOrder(t, fields) {
			return fields, true
		}
		if key = payload(fields); bytes.HasPrefix(key, []byte("{")) {
			if fields, _ = k.parsers[1].Object(key); inKeyOrder(t, fields) {
				return fields, true
			}
			return nil, false
		}
	}
	if sole && !bytes.HasPrefix(key, []byte("[")) {
		k.wrapped = append(append(append(k.wrapped[:0], '['), key...), ']')
		key = k.wrapped
	}
	if parts, err := k.parsers[1].Array(key); err == nil && len(parts) == len(t.Key) {
		return parts, true
	}
	return nil, false
}

// whole takes all of a key for the text of the sole key column.
func (k *keyReader) whole(t *Target, key []byte) []jsonrow.Field {
	k.single[0].Value = jsonrow.Value{Kind: jsonrow.String, Raw: key, Text: key}
	if schema.IsJSON(t.Key[0].Type) && jsonrow.Valid(key) {
		k.single[0].Kind = jsonrow.Kind(jsontext.Value(key).Kind()) // to a column of any type, 7 is not "7"
	}
	return k.single[:]
}

// payload returns the value in an envelope of Kafka Connect's, or nil.
func payload(fields []jsonrow.Field) []byte {
	for i, f := range fields {
		if len(fields) == 2 && string(f.Name) == "payload" && string(fields[1-i].Name) == "schema" {
			return f.Raw
		}
	}
	return nil
}

// inKeyOrder sorts the fields of a key such as {"id":3} into the order of the key
// columns, and reports whether they are exactly those.
func inKeyOrder(t *Target, fields []jsonrow.Field) bool {
	return len(fields) == len(t.Key) && keyFirst(t, fields)
}

// keyFirst moves the fields of the key columns to the front, in order, and reports whether all are there.
func keyFirst(t *Target, fields []jsonrow.Field) bool {
	for i, c := range t.Key {
		ahead := slices.IndexFunc(fields[i:], func(f jsonrow.Field) bool { named, _ := t.match(f.Name); return named == c })
		if ahead < 0 {
			return false
		}
		fields[i], fields[i+ahead] = fields[i+ahead], fields[i]
	}
	return true
}

// keyIsFreeText reports whether the key is one column that can hold any text.
func (t *Target) keyIsFreeText() bool {
	if len(t.Key) != 1 || t.Key[0].Type != reel.TypeText {
		return false
	}
	base := t.Key[0].Base
	return t.system == "sqlite" || strings.HasSuffix(base, "text") || strings.HasSuffix(base, "char")
}

func (k *keyReader) hold(key string) {
	if k.held == nil {
		k.held = map[string]bool{}
	}
	k.held[key] = true
}

// findHeldKeys asks the table which of the tombstones' keys that look like JSON
// are also the text of a row's key. Most steps have none, and ask nothing.
func (w *tableWriter) findHeldKeys(ctx context.Context, conn *sql.Conn, b *reel.Batch) error {
	clear(w.rows.keys.held)
	if !w.target.keyIsFreeText() {
		return nil
	}
	var keys []any
	for i := range b.Records {
		if r := &b.Records[i]; r.Value == nil && looksEncoded(r.Key) {
			keys = append(keys, string(r.Key))
		}
	}
	for some := range slices.Chunk(keys, StatementRows) {
		if err := w.findHeld(ctx, conn, some); err != nil {
			return err
		}
	}
	return nil
}

func (w *tableWriter) findHeld(ctx context.Context, conn *sql.Conn, keys []any) error {
	places := make([]string, len(keys))
	for i := range places {
		places[i] = w.server.Placeholder(i + 1)
	}
	var key string
	query := fmt.Sprintf("SELECT %[1]s FROM %[2]s WHERE %[1]s IN (%[3]s)", w.target.Key[0].Quoted, w.target.Quoted, strings.Join(places, ", "))
	err := sqldb.Each(ctx, conn, query, keys, []any{&key}, func() { w.rows.keys.hold(strings.TrimRight(key, " ")) })
	switch {
	case !w.refused(err):
		return err
	case len(keys) == 1:
		return nil // the column cannot hold it
	}
	return errors.Join(w.findHeld(ctx, conn, keys[:len(keys)/2]), w.findHeld(ctx, conn, keys[len(keys)/2:]))
}
