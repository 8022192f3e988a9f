package sqlsink_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqlsink"
	"github.com/reel/reel/internal/test/testenv"
)

var (
	servers       = []string{"postgres", "mysql", "mariadb"}
	stagedColumns = []reel.Column{{Name: "id", Type: reel.TypeInteger}, {Name: "note", Type: reel.TypeText}}
)

// An attempt is a step's stage, which the test fills as a job would.
type attempt struct {
	*writer
	*sqlsink.Stage
	step reel.Mark
}

func (w *writer) stager() sqlsink.Stager { return w.fullSink.(sqlsink.Stager) }

func (w *writer) stage(rows string) attempt {
	w.Helper()
	w.mark.Step++
	stage, err := w.stager().Stage(w.Context(), w.mark, stagedColumns, true)
	w.must(err)
	stage.Ordered = true
	a := attempt{w, stage, w.mark}
	if rows != "" {
		w.exec(a.insert(rows))
	}
	return a
}

// insert takes rows of (number, tombstone, id, note).
func (a attempt) insert(rows string) string {
	return fmt.Sprintf("INSERT INTO %s (_reel_row, _reel_delete, %s, %s) VALUES %s", a.Quoted, a.Fields[0].Staged, a.Fields[1].Staged, rows)
}

func (a attempt) publish(rows int64) error {
	return a.stager().Publish(a.Context(), a.step, a.Stage, rows)
}

func (a attempt) abort() {
	a.Helper()
	stored, err := a.Resolve(a.Context(), a.step)
	if a.must(err); stored.Step != 0 {
		a.Fatalf("step %d has committed", stored.Step)
	}
}

func (s *site) expectStages(n int) {
	s.Helper()
	s.expect("SELECT count(*) FROM information_schema.tables WHERE table_name LIKE 'reel_stage%' AND table_schema = "+
		s.pick("current_schema()", "DATABASE()", ""), fmt.Sprint(n))
}

const twoRows = "(0, NULL, '1', 'a'), (8589934592, NULL, '2', NULL)"

func TestStageIsPublishedRedoneAndUndone(t *testing.T) {
	everywhere(t, func(s *site) {
		w := s.begin(sqlsink.Options{})
		s.must(w.stage(twoRows).publish(2))
		s.must(w.stage("(0, NULL, '3', 'c')").publish(1))
		w.mark.Replaces = 1
		s.must(w.stage("(0, NULL, '1', 'mended')").publish(1))
		s.expect("SELECT * FROM t ORDER BY id", "1,mended,1|3,c,2")
		w.mark.Step, w.mark.Replaces = 4, 0
		s.must(w.Undo(s.Context(), w.mark, []int64{2}))
		s.must(w.stage("").publish(0))
		s.expect("SELECT * FROM t", "1,mended,1")
		s.expectStages(0)
	}, servers...)
}

func TestAStageMovesTheSequenceOn(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec("CREATE SEQUENCE numbers; CREATE TABLE t (id int DEFAULT " + s.pick("nextval('numbers')", "nextval(numbers)", "") + ", note text, n int)")
		s.must(s.begin(sqlsink.Options{}).stage(twoRows).publish(2))
		s.expectNext("t", "3")
	}, "postgres", "mariadb")
}

func TestStageMustHoldTheJobsRows(t *testing.T) {
	everywhere(t, func(s *site) {
		w := s.begin(sqlsink.Options{})
		for name, rows := range map[string]string{
			"a task committed twice":              twoRows + ", (0, NULL, '1', 'a')",
			"a crash emptied the stage":           "",
			"one task's rows lost, one's doubled": "(0, NULL, '1', 'a'), (0, NULL, '1', 'a')",
		} {
			a := w.stage(rows)
			if err := a.publish(2); err == nil || reel.IsPermanent(err) || !strings.Contains(err.Error(), "the job made 2") {
				s.Errorf("%s: %v", name, err)
			}
			a.abort()
		}
		late := w.stage(twoRows)
		late.abort()
		if err := late.publish(2); err == nil || reel.IsPermanent(err) {
			s.Errorf("a settled step: %v", err)
		}
		s.expect("SELECT count(*) FROM t", "0")
	}, servers...)
}

// The zombie commits after the first count, while the copy waits for the table.
// MySQL's counts lock the stage, so there it must not get in at all.
func TestZombieTaskCommitsWhileAStageIsPublished(t *testing.T) {
	everywhere(t, func(s *site) {
		a := s.begin(sqlsink.Options{}).stage(twoRows)
		blocker, err := s.admin.Conn(s.Context())
		s.must(err)
		defer blocker.Close()
		_, err = blocker.ExecContext(s.Context(), s.pick("BEGIN; LOCK TABLE t", "LOCK TABLES t WRITE", ""))
		s.must(err)
		published := make(chan error, 1)
		go func() { published <- a.publish(2) }()
		testenv.Eventually(s, "the copy to wait", func() bool {
			var waiting int
			// MySQL cannot list its sessions while one of them runs a statement with bytes in it.
			_ = s.admin.QueryRow(s.pick("SELECT count(*) FROM pg_locks WHERE relation = 't'::regclass AND NOT granted AND database = (SELECT oid FROM pg_database WHERE datname = current_database())",
				"SELECT count(*) FROM information_schema.processlist WHERE db = DATABASE() AND state LIKE 'Waiting for table%'", "")).Scan(&waiting)
			return waiting == 1
		})
		_, zombie := s.admin.Exec(s.pick("", "SET innodb_lock_wait_timeout = 1; ", "") + a.insert("(0, NULL, '1', 'a')"))
		_, err = blocker.ExecContext(s.Context(), s.pick("COMMIT", "UNLOCK TABLES", ""))
		s.must(err)
		if err := <-published; (err == nil) == (zombie == nil) || reel.IsPermanent(err) {
			s.Fatalf("the zombie got %v, and publishing %v", zombie, err)
		}
		s.expect("SELECT count(*) FROM t", s.pick("0", "2", ""))
	}, servers...)
}

func TestStagedUpsertsApplyInOrder(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec("CREATE TABLE t (id bigint PRIMARY KEY, note varchar(5), kept int DEFAULT 0); INSERT INTO t VALUES (1, 'old', 9), (2, 'old', 9), (3, 'old', 9), (9007199254740992, 'old', 9)")
		w := s.begin(sqlsink.Options{Upsert: true})
		s.must(w.stage(`(10, NULL, '1', 'last'), (2, NULL, '1', 'first'), (3, NULL, '2', 'new'), (4, '1', '2', NULL),
			(5, '1', '3', NULL), (6, NULL, '3', 'again'), (7, '1', '9007199254740993', NULL)`).publish(7))
		s.expect("SELECT * FROM t ORDER BY id", "1,last,9|3,again,0|9007199254740992,old,9")
		s.expectError(w.stage("(0, NULL, '1', 'too long')").publish(1), "too long")
	}, servers...)
}

func TestStagedUpsertsInNoOrderMayNotRepeatAKey(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec("CREATE TABLE t (id bigint PRIMARY KEY, note text)")
		w := s.begin(sqlsink.Options{Upsert: true})
		publish := func(rows string) error {
			a := w.stage(rows)
			a.Ordered = false
			return a.publish(2)
		}
		s.must(publish("(1, NULL, '1', 'a'), (2, NULL, '2', 'b')"))
		for _, rows := range []string{"(1, NULL, '1', 'x'), (2, NULL, '01', 'y')", "(1, NULL, '2', 'x'), (2, '1', '2', NULL)"} {
			s.expectError(publish(rows), `several rows for 1 of the values of key "id"`)
		}
		s.expect("SELECT id, note FROM t ORDER BY id", "1,a|2,b")
	}, servers...)
}

func TestStagedUpsertsNeedTheirKey(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec("CREATE TABLE t (id " + s.pick("bigint UNIQUE", "bigint AUTO_INCREMENT PRIMARY KEY", "") + ", note text)")
		w := s.begin(sqlsink.Options{Upsert: true, Key: []string{"id"}})
		s.expectError(w.stage("(1, NULL, '1', 'a'), (2, NULL, NULL, 'b'), (3, NULL, NULL, 'c')").publish(3), `"id" is NULL in 2 of`)
		s.expect("SELECT count(*) FROM t", "0")
	}, servers...)
}

func TestStagedKeysCompareAsTheirColumn(t *testing.T) {
	everywhere(t, func(s *site) {
		long := strings.Repeat("é", 600)
		for collation, want := range map[string]string{"utf8mb4_bin": "1|3|4", "latin1_swedish_ci": "3|4"} {
			s.exec("DROP TABLE IF EXISTS t; CREATE TABLE t (id int, note varchar(700) COLLATE " + collation + " PRIMARY KEY)")
			w := s.begin(sqlsink.Options{Upsert: true})
			s.must(w.stage("(1, NULL, '1', 'a'), (2, '1', NULL, 'A'), (3, NULL, '3', '" + long + "x'), (4, NULL, '4', '" + long + "y')").publish(4))
			s.expect("SELECT id FROM t ORDER BY id", want)
		}
	}, "mysql", "mariadb")
}

func TestSweepDropsOnlyStaleStages(t *testing.T) {
	everywhere(t, func(s *site) {
		w, other := s.begin(sqlsink.Options{}), s.begin(sqlsink.Options{})
		other.mark.Pipeline = "another"
		orphaned, live, foreign := w.stage(twoRows), w.stage(twoRows), other.stage(twoRows)
		orphaned.abort()
		task, err := s.admin.Begin()
		s.must(err)
		_, err = task.Exec(orphaned.insert(twoRows))
		s.must(err)
		s.must(w.stager().Sweep(s.Context(), w.mark))
		s.expectStages(3)
		s.must(task.Commit())
		s.must(w.stager().Sweep(s.Context(), w.mark))
		s.expectStages(2)
		s.exec("CREATE TABLE " + orphaned.Quoted + " (id int PRIMARY KEY)") // as the orphaned job would
		s.must(live.publish(2))
		s.expectStages(1)

		w.stage(twoRows) // and then its ledger is lost
		s.must(s.begin(sqlsink.Options{}).stage("").publish(0))
		s.must(foreign.publish(2))
		s.expectStages(0)
	}, servers...)
}
