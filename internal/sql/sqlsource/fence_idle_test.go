package sqlsource_test

import (
	"context"
	"testing"
	"time"

	"github.com/reel/reel/internal/test/testenv"
)

// keepReading has two statements read the events table until the test ends.
func (d *database) keepReading() {
	lock := "'" + testenv.Name(d) + "'"
	holder := d.session("DO GET_LOCK(" + lock + ", 0)")
	ended := make(chan error, 2)
	for range cap(ended) {
		go func() {
			_, err := d.admin.ExecContext(context.Background(), "SELECT GET_LOCK("+lock+", 600), RELEASE_LOCK("+lock+") FROM events LIMIT 1")
			ended <- err
		}()
	}
	d.Cleanup(func() {
		holder.hangUp()
		for range cap(ended) {
			d.must(<-ended)
		}
	})
	testenv.Eventually(d, "the readers to start", func() bool {
		return len(testenv.MySQLSessions(d, d.admin, "db = DATABASE() AND state = 'User lock'")) == 2
	})
}

func TestOverlappingReaders(t *testing.T) {
	on(t, "mysql mariadb", func(d *database) {
		d.createEvents()
		d.native(addEvent + ", (1)")
		reader := d.selectOnly()
		f := d.startAt(d.sourceOn(reader, by("events")))
		d.keepReading()
		d.count(f.caughtUp(), 2)
		d.native(addEvent)
		d.count(f.drain(), 1)

		// Either statement might hold the id that is missing.
		d.session("BEGIN; " + addEvent + "; ROLLBACK; " + addEvent)
		_, err := f.try()
		d.refused(err, "keep overlapping", "grant SELECT on performance_schema", "set lag")
		f.source = d.sourceOn(reader, options{Table: "events", Lag: new(time.Duration)})
		d.count(f.drain(), 1)
	})
}
