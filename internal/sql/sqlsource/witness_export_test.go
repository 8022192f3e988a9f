package sqlsource

import (
	"time"

	"github.com/reel/reel"
)

// LookNow makes a source's next look due, which a busy machine would put off for long.
func LookNow(src reel.Source) { src.(*source).watch.due = time.Time{} }
