package stdout

import (
	"io"
	"strings"
	"testing"

	"github.com/reel/reel"
)

func TestOneLinePerRecord(t *testing.T) {
	var b reel.Batch
	for _, value := range [][]byte{[]byte(`{"fee":19.90}`), []byte("[1,\r\n2]\n"), []byte("two\nlines"), {}, nil, {0xff}} {
		b.Add(reel.Record{Value: value})
	}
	var out strings.Builder
	err := New(&out).Write(t.Context(), &b)
	want := `{"fee":19.90}` + "\n[1,2]\n" + `"two\nlines"` + "\n\"\"\nnull\n" + `{"value_base64":"/w=="}` + "\n"
	if err != nil || out.String() != want {
		t.Errorf("got %q, %v; want %q", out.String(), err, want)
	}
}

func TestClosedPipeEndsTheRun(t *testing.T) {
	reader, writer := io.Pipe()
	reader.Close()
	if err := New(writer).Write(t.Context(), &reel.Batch{Records: make([]reel.Record, 1)}); !reel.IsPermanent(err) {
		t.Errorf("got %v, want a permanent error", err)
	}
}
