package file

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/reel/reel"
)

func BenchmarkReadCSV100000(b *testing.B) {
	var text strings.Builder
	text.WriteString("id,at,user_id,kind,amount,ratio,ok,note\n")
	for i := range 100_000 {
		fmt.Fprintf(&text, "%d,2026-01-01T00:00:01.000123Z,%d,purchase,%d.25,%v,1,a%059x\n", i, i*7919%100_000, i%9999, float64(i%9973)/9973, i)
	}
	path := filepath.Join(b.TempDir(), "a.csv")
	must(b, os.WriteFile(path, []byte(text.String()), 0o600))
	var batch reel.Batch
	for b.Loop() {
		source, err := NewSource(path, SourceOptions{})
		must(b, err)
		want, err := source.Bounds(b.Context())
		must(b, err)
		for {
			batch.Reset(reel.Limits{})
			got, err := source.Read(b.Context(), want, &batch)
			if must(b, err); len(got) == 0 {
				break
			}
			want[0].From = got[0].Until
		}
		must(b, source.(io.Closer).Close())
	}
}
