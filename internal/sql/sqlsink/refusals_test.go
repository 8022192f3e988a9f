package sqlsink_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/reel/reel"
	"github.com/reel/reel/internal/sql/sqlsink"
	"github.com/reel/reel/internal/sql/typemap"
)

func (s *site) describe(o sqlsink.Options, columns ...reel.Column) (reel.SinkInfo, error) {
	return s.sink(o).Describe(s.Context(), reel.SourceInfo{Schemas: []*reel.Schema{{Columns: columns}}})
}

func TestPartitionsAreInspected(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec(`CREATE TABLE t (id int) PARTITION BY RANGE (id); CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10) PARTITION BY RANGE (id);
			CREATE UNLOGGED TABLE lowest PARTITION OF low DEFAULT`)
		_, err := s.describe(sqlsink.Options{})
		s.expectError(err, "ALTER TABLE lowest SET LOGGED")
		s.exec("ALTER TABLE lowest SET LOGGED")
		s.begin(sqlsink.Options{}).write(`{"id":1}`)
		s.exec(`CREATE FOREIGN DATA WRAPPER nothing; CREATE SERVER far FOREIGN DATA WRAPPER nothing;
			CREATE FOREIGN TABLE high PARTITION OF t DEFAULT SERVER far`)
		_, err = s.describe(sqlsink.Options{})
		s.expectError(err, "partition high of table \"t\" is a foreign table")
		s.exec("DROP TABLE t; CREATE UNLOGGED TABLE t (id int)")
		_, err = s.describe(sqlsink.Options{})
		s.expectError(err, "ALTER TABLE t SET LOGGED")
	}, "postgres")
}

func TestUpsertOnADeferrableKeyIsRefused(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec("CREATE TABLE t (a int, b int, code int UNIQUE, PRIMARY KEY (b, a) DEFERRABLE)")
		_, err := s.describe(sqlsink.Options{Upsert: true})
		s.expectError(err, `DEFERRABLE constraint "t_pkey"`)
		s.begin(sqlsink.Options{}).write(`{"a":1,"b":1,"code":1}`)
		s.begin(sqlsink.Options{Upsert: true, Key: []string{"code"}}).write(`{"a":2,"b":1,"code":1}`)
	}, "postgres")
}

func TestATriggersOwnStateRejectsItsRecord(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec("CREATE TABLE t (id int)")
		s.exec(s.pick(`CREATE FUNCTION guard() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
				IF NEW.id = 2 THEN RAISE 'not two' USING ERRCODE = 'U0002'; END IF;
				IF NEW.id = 3 THEN RAISE 'not three' USING ERRCODE = '55000'; END IF;
				ASSERT NEW.id <> 4;
				IF NEW.id = 9 THEN RAISE 'later' USING ERRCODE = '40001'; END IF;
				IF NEW.id = 10 THEN INSERT INTO absent VALUES (1); END IF;
				RETURN NEW; END $$;
			CREATE TRIGGER guard BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION guard()`,
			`CREATE TRIGGER guard BEFORE INSERT ON t FOR EACH ROW BEGIN
				IF NEW.id = 2 THEN SIGNAL SQLSTATE 'U0002' SET MESSAGE_TEXT = 'not two'; END IF;
				IF NEW.id = 3 THEN SIGNAL SQLSTATE '99001' SET MYSQL_ERRNO = 5001; END IF;
				IF NEW.id = 4 THEN SIGNAL SQLSTATE 'HY000'; END IF;
				IF NEW.id = 9 THEN SIGNAL SQLSTATE '40001'; END IF;
				IF NEW.id = 10 THEN INSERT INTO absent VALUES (1); END IF; END`, ""))
		w := s.begin(sqlsink.Options{})
		rejects := w.rejects(numbered(`{"id":#}`, 1, 5)...)
		if s.expectRejects(rejects, 1, 2, 3); rejects.Error() != "not two" {
			s.Errorf("the cause is %q", rejects.Error())
		}
		s.expectRejects(w.rejects(append(numbered(`{"id":#}`, 100, bulk), `{"id":2}`)...), bulk)
		if err := w.Write(s.Context(), w.batch(`{"id":2}`, `{"id":9}`)); err == nil || reel.IsPermanent(err) {
			s.Errorf("a trigger's conflict gave %v, want an error that is retried", err)
		}
		err := w.Write(s.Context(), w.batch(`{"id":2}`, `{"id":10}`))
		if s.expectError(err, "absent"); errors.As(err, new(reel.Rejects)) {
			s.Errorf("a broken trigger rejects records: %v", err)
		}
	}, "postgres", "mysql", "mariadb")
}

func TestMySQLIndexAndSortErrors(t *testing.T) {
	everywhere(t, func(s *site) {
		s.exec("CREATE TABLE t (doc json, KEY ((CAST(doc->'$.tags' AS UNSIGNED ARRAY))))")
		w := s.begin(sqlsink.Options{})
		s.expectRejects(w.rejects(`{"doc":{"tags":[1]}}`, `{"doc":{"tags":[[1],{"a":1}]}}`, `{"doc":{"tags":{"a":1}}}`, `{"doc":{"tags":[2]}}`), 1, 2)

		s.exec(`CREATE TABLE big (n int, doc json); INSERT INTO big VALUES (1, JSON_ARRAY(REPEAT('x', 1000000))), (2, '1');
			CREATE TABLE sorted (id int); CREATE TABLE copies (n int, doc json);
			CREATE TRIGGER sorts BEFORE INSERT ON sorted FOR EACH ROW INSERT INTO copies SELECT n, doc FROM big ORDER BY n`)
		w = s.begin(sqlsink.Options{Table: "sorted"})
		s.expectError(w.try(`{"id":1}`), "sort buffer size")
		s.expectError(w.Write(s.Context(), w.batch(`{"id":1}`)), "sort buffer size")
	}, "mysql")
}

func TestAServerThatRequiresPrimaryKeys(t *testing.T) {
	everywhere(t, func(s *site) {
		s.pool = s.connect(s.url + "?sql_require_primary_key=1")
		_, err := reel.OpenLedger(s.Context(), s.pool)
		s.must(err)
		s.must(s.unbegun(sqlsink.Options{}).try(`{"id":1}`))
		s.begin(sqlsink.Options{}).write(`{"id":1,"_reel_id":5}`, `{"id":1,"_reel_id":5}`)
		s.expect("SELECT id + _reel_id = 6 FROM t", "1|1")
		s.expect("SELECT count(*) FROM (SELECT * FROM t UNION SELECT * FROM t) alike", "1")
	}, "mysql")
}

func TestNamesThatNoColumnCanHave(t *testing.T) {
	everywhere(t, func(s *site) {
		long := strings.Repeat("n", 64)
		for i, c := range []struct{ name, refusedBy string }{
			{"xmin", "postgres"}, {"last ", "mysql"}, {"smile😀", "mysql"}, {long, "postgres"}, {long + "n", "postgres mysql"}, {"DB_ROW_ID", "mysql"},
		} {
			o := sqlsink.Options{Table: "t" + string(rune('a'+i))}
			w, records := s.begin(o), []string{`{"id":1}`, `{"id":2,"` + c.name + `":1}`}
			if !strings.Contains(c.refusedBy, s.kind) {
				w.write(records...)
				continue
			}
			_, err := s.describe(o, reel.Column{Name: "id"}, reel.Column{Name: c.name})
			s.expectError(err, "rename the field")
			for range 2 { // before the table exists, and after
				rejects := w.rejects(records...)
				if s.expectRejects(rejects, 1); !strings.Contains(rejects.Error(), "no column can have that name") {
					s.Errorf("%q: the cause is %v", c.name, rejects)
				}
			}
		}
		_, err := s.describe(sqlsink.Options{Table: s.pick(long, "t😀", "sqlite_t")})
		s.expectError(err, "choose another name")
	})
}

func TestManyTextFields(t *testing.T) {
	wide := "{" + strings.Join(numbered(`"f#":"text"`, 1, 250), ",") + "}"
	everywhere(t, func(s *site) {
		s.must(s.unbegun(sqlsink.Options{}).try(wide))
		s.begin(sqlsink.Options{}).write(wide)
		s.expect("SELECT f250 FROM t", "text")
		if !strings.HasSuffix(s.Name(), "mysql") {
			return
		}
		s.asUser("GRANT ALL ON * TO #") // but not to relax the session
		w := s.begin(sqlsink.Options{Table: "strict"})
		s.expectRejects(w.try(`{"f1":"a"}`, wide), 1)
		s.expectRejects(w.rejects(`{"f1":"a"}`, wide), 1)
		w.write(`{"f1":"a"}`)
	})
}

func TestNarrowerColumnsAreNamed(t *testing.T) {
	decimal := reel.Column{Type: reel.TypeDecimal, Precision: 10, Scale: 4}
	native := func(name string) reel.Column { return typemap.Read(typemap.Postgres, name) }
	everywhere(t, func(s *site) {
		var columns []reel.Column
		var definitions, want []string
		for i, c := range []struct {
			from     reel.Column
			to       string
			narrower bool
		}{
			{decimal, "numeric(6,2)", true}, {decimal, "numeric(10,5)", true}, {decimal, "bigint", true}, {decimal, "numeric(12,4)", false},
			{decimal, "double precision", false}, {decimal, "text", false},
			{native("bigint"), "int", true}, {native("integer"), "numeric(10)", false},
			{native("character varying(20)"), "varchar(10)", true}, {native("character varying(20)"), "text", false},
			{native("text"), "varchar(10)", true},
			{native("timestamp without time zone"), s.pick("timestamp(0)", "datetime", ""), true},
			{native("timestamp without time zone"), s.pick("timestamp", "datetime(6)", ""), false},
		} {
			c.from.Name = "c" + string(rune('a'+i))
			columns, definitions = append(columns, c.from), append(definitions, c.from.Name+" "+c.to)
			if c.narrower {
				want = append(want, c.from.Name)
			}
		}
		s.exec("CREATE TABLE t (" + strings.Join(definitions, ", ") + ")")
		info, err := s.describe(sqlsink.Options{}, columns...)
		s.must(err)
		var got []string
		for _, warning := range info.Warnings {
			got = append(got, strings.Split(warning, `"`)[1])
		}
		if strings.Join(got, " ") != strings.Join(want, " ") {
			s.Errorf("got %q, want warnings of %v", info.Warnings, want)
		}
	}, "postgres", "mysql", "mariadb")
}
