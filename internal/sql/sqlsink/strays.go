package sqlsink

import (
	"context"
	"database/sql"
	"encoding/json"
	"hash/fnv"

	"github.com/reel/reel"
)

// mostStrays is how many stray keys make all keys suspect.
const mostStrays = 1000

// strays are the records' keys that wrote a row with another key. Each step that
// finds new ones stores them with its rows, and [part.recall] loads them all.
type strays struct {
	digests map[uint64]bool
	example string // the first of them
	// agreed says that some key has named its row.
	agreed bool

	unstored     []uint64
	agreedStored bool
}

// strayNote is the detail of a row in the state [stateStrays], a stored format.
type strayNote struct {
	Keys    []uint64 `json:"keys"`
	Example string   `json:"example"`
	Agreed  bool     `json:"agreed"`
}

func digest(key []byte) uint64 {
	h := fnv.New64a()
	h.Write(key)
	return h.Sum64()
}

func (k *strays) full() bool { return len(k.digests) >= mostStrays }

// suspects reports whether a tombstone with this key may miss its row.
func (k *strays) suspects(key []byte) bool {
	return len(k.digests) > 0 && (!k.agreed || k.full() || k.digests[digest(key)])
}

func (k *strays) add(key []byte) {
	if k.digests == nil {
		k.digests = map[uint64]bool{}
	}
	if d := digest(key); !k.digests[d] {
		k.digests[d], k.unstored = true, append(k.unstored, d)
	}
}

// stored notes that the transaction of [tableWriter.storeStrays] has committed.
func (k *strays) stored() { k.unstored, k.agreedStored = nil, k.agreed && len(k.digests) > 0 }

// storeStrays adds to a step's transaction what is new about the keys, if any differ.
func (w *tableWriter) storeStrays(ctx context.Context, conn *sql.Conn, m reel.Mark) error {
	k := &w.rows.keys.strays
	if len(k.digests) == 0 || len(k.unstored) == 0 && k.agreed == k.agreedStored {
		return nil
	}
	detail, _ := json.Marshal(strayNote{k.unstored, k.example, k.agreed}) // it always encodes
	m.Detail = string(detail)
	return w.storeNote(ctx, conn, m, stateStrays)
}

// loadStrays replaces what the sink knows of stray keys by what is stored.
func (w *tableWriter) loadStrays(ctx context.Context, conn *sql.Conn, m reel.Mark) error {
	details, err := w.loadNotes(ctx, conn, m.Pipeline, stateStrays)
	if err != nil {
		return err
	}
	k := strays{digests: map[uint64]bool{}}
	for _, detail := range details {
		var note strayNote
		if err := json.Unmarshal([]byte(detail), &note); err != nil {
			return damaged(stateStrays, err)
		}
		for _, d := range note.Keys {
			k.digests[d] = true
		}
		if k.agreed = k.agreed || note.Agreed; k.example == "" {
			k.example = note.Example
		}
	}
	k.agreedStored = k.agreed
	w.rows.keys.strays = k
	return nil
}
