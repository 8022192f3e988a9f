package e2e

import (
	"context"
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/reel/reel/internal/test/testenv"
)

var withACLs = flag.Bool("acls", false, "try the ACLs of docs/connectors/kafka.md on a broker of the test's own")

// A guardedBroker lets anyone do anything on its plain port, and holds the user
// of its SASL port to ACLs.
type guardedBroker struct {
	*topic
	userURL, ca string
}

func startGuardedBroker(t *testing.T) guardedBroker {
	server := startServer(t, "kafka", 25900)
	variables, err := server.script("env")
	must(t, err)
	variable := func(name string) string { return regexp.MustCompile(name + `=(\S+)`).FindStringSubmatch(variables)[1] }
	file := filepath.Join(variable("KAFKA_CERTS"), "..", "server.properties")
	properties, err := os.ReadFile(file)
	must(t, err)
	must(t, os.WriteFile(file, append(properties,
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer\nsuper.users=User:ANONYMOUS\n"...), 0o600))
	must(t, server.do("restart"))
	return guardedBroker{&topic{t: t, name: "T", broker: strings.TrimPrefix(server.url, "kafka://")},
		variable("KAFKA_SASL"), filepath.Join(variable("KAFKA_CERTS"), "ca.pem")}
}

// allowOnly leaves the user with the page's rows for one role, on the topic b.name.
func (b guardedBroker) allowOnly(role string) {
	var acls []*kadm.ACLBuilder
	rows := regexp.MustCompile(`(?m)^\| (.+) \| (topic|group|transactional ID)s? (.+) \| (.+) \|$`)
	for _, row := range rows.FindAllStringSubmatch(readGuide(b.t, "connectors/kafka.md").text, -1) {
		if !strings.Contains(row[1], role) {
			continue
		}
		operations := row[4]
		if row[2] == "topic" && strings.Contains(operations, "Write") {
			operations += ", Create"
		}
		for name := range strings.SplitSeq(strings.NewReplacer("`", "", "T", b.name, "NAME", b.name).Replace(row[3]), ", ") {
			for word := range strings.SplitSeq(operations, ", ") {
				operation, err := kmsg.ParseACLOperation(word)
				must(b.t, err)
				acl := kadm.NewACLs().Allow("User:reel").Operations(operation).ResourcePatternType(kadm.ACLPatternLiteral)
				name, isPrefix := strings.CutSuffix(name, "*")
				if isPrefix {
					acl.ResourcePatternType(kadm.ACLPatternPrefixed)
				}
				on := map[string]func(...string) *kadm.ACLBuilder{"topic": acl.Topics, "group": acl.Groups, "transactional ID": acl.TransactionalIDs}
				acls = append(acls, on[row[2]](name))
			}
		}
	}
	b.with(func(ctx context.Context, client *kgo.Client) {
		admin := kadm.NewClient(client)
		all := kadm.NewACLs().AnyResource().Allow().AllowHosts().Operations().ResourcePatternType(kadm.ACLPatternAny)
		await := func(n int) {
			testenv.Eventually(b.t, "the broker to have the ACLs", func() bool {
				found, err := admin.DescribeACLs(ctx, all)
				must(b.t, err)
				return len(found[0].Described) == n
			})
		}
		_, err := admin.DeleteACLs(ctx, all)
		must(b.t, err)
		await(0)
		for _, acl := range acls {
			_, err = admin.CreateACLs(ctx, acl)
			must(b.t, err)
		}
		await(len(acls))
	})
}

func (b guardedBroker) end(more settings) settings {
	more["url"], more["tls"] = b.userURL+"/"+b.name, settings{"ca": b.ca}
	return more
}

// series runs a command with just its own ACLs, on rows with those hours.
func (b guardedBroker) series(command string, hours ...string) *process {
	b.allowOnly(command)
	args := []string{"series", command, b.userURL + "/" + b.name, "--tls-ca", b.ca}
	if len(hours) > 0 {
		args = append(args, writeFile(b.t, "rows.csv", "at\n2020-03-01 "+strings.Join(hours, "\n2020-03-01 ")), "--time", "at")
	}
	return start(b.t, args...).exits(0).hasNoWarning()
}

// hasNoWarning is needed since reel does without some ACLs, and warns.
func (p *process) hasNoWarning() *process {
	p.t.Helper()
	if strings.Contains(p.stderr.String(), "WARN") {
		p.fatalf("warns")
	}
	return p
}

func TestACLs(t *testing.T) {
	if !*withACLs {
		t.Skip("-acls is not set: see docs/connectors/kafka.md")
	}
	b, db := startGuardedBroker(t), open(t, testenv.SQLite(t))
	out := newPipeline(t, settings{"source": settings{"url": "file:" + writeFile(t, "ids.csv", "id\n1\n2\n3\n")}, "sink": b.end(settings{})})
	out.start("run", "--until-empty").exits(1).says("ACL")
	b.allowOnly("sink")
	out.start("run", "--until-empty").exits(0).hasNoWarning()
	out.run("rewind", "--to-step", "0", "--yes")
	out.start("run", "--until-empty").exits(0).hasNoWarning()
	out.run("reset", "--to-sink", "--yes")

	b.allowOnly("source")
	for table, shared := range map[string]bool{"alone": false, "shared": true} {
		in := newPipeline(t, settings{"name": b.name, "source": b.end(settings{"shared": shared}), "sink": db.table(table)})
		in.start("run", "--until-empty").exits(0).hasNoWarning()
		in.run("redo", "--step", "1", "--yes")
		expectIDs(t, table, db.ids(table), span(1, 3), span(1, 3))
	}

	b.name = "unordered"
	b.series("write", "12:00", "10:00")
	b.name = "ordered"
	b.series("record", "12:00", "13:00")
	b.series("backfill", "11:00", "12:00")
	b.series("splice")
	expectText(t, b.series("status").stdout.String(), `^[^=]*covered[^=]*13:00:00Z[^=]*$`)
	expectText(t, b.series("read").stdout.String(), `^(.+\n){3}$`)
}
