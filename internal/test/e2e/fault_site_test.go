//go:build linux

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/reel/reel/internal/test/testenv"
)

// kafkaProxies is how many listeners the broker has that advertise a proxy.
const kafkaProxies = 12

// A site is the servers of a fault run, and the ports for the wires to them.
type site struct {
	t       *testing.T
	servers []*privateServer
	// probes make a plain client's request, of the kind that reel makes.
	probes                       map[string]func(context.Context) error
	basePort, kafkaWires, others int
}

// newSite also makes its servers the ones that testenv uses.
func newSite(t *testing.T, basePort int) *site {
	s := &site{t: t, basePort: basePort, probes: map[string]func(context.Context) error{}}
	for _, name := range []string{"kafka", "postgres", "mysql"} {
		// A broker that is restarted so often would spend its life in the optimising compiler.
		server := startServer(t, name, basePort, fmt.Sprint("REEL_KAFKA_PROXIES=", kafkaProxies), "JAVA_TOOL_OPTIONS=-XX:TieredStopAtLevel=1")
		if name == "mysql" {
			server.url += "?tls=false" // a wire has to see which request it breaks
		}
		t.Setenv("REEL_TEST_"+strings.ToUpper(name), server.url)
		s.servers = append(s.servers, server)
		if name == "kafka" {
			s.probes[name] = kafkaProbe(newTopic(t, 1))
			continue
		}
		db := open(t, server.url)
		db.SetMaxIdleConns(0)
		db.heap("probes")
		s.probes[name] = func(ctx context.Context) error {
			_, err := db.ExecContext(ctx, "INSERT INTO probes (id) VALUES (1)")
			return err
		}
	}
	return s
}

// kafkaProbe commits a transaction.
func kafkaProbe(k *topic) func(context.Context) error {
	return func(ctx context.Context) error {
		client, err := eagerClient(k.broker, kgo.TransactionalID(k.name), kgo.WithContext(ctx))
		if err != nil {
			return err
		}
		defer client.Close()
		if err := client.BeginTransaction(); err != nil {
			return err
		}
		if err := client.ProduceSync(ctx, &kgo.Record{Topic: k.name}).FirstErr(); err != nil {
			return err
		}
		return client.EndTransaction(ctx, kgo.TryCommit)
	}
}

// eagerClient retries so soon that it adds little to a measured time.
func eagerClient(broker string, options ...kgo.Opt) (*kgo.Client, error) {
	const pause = 100 * time.Millisecond
	return kgo.NewClient(append(options, kgo.SeedBrokers(broker), kgo.MetadataMinAge(pause), kgo.MetadataMaxAge(time.Second),
		kgo.RetryBackoffFn(func(int) time.Duration { return pause }))...)
}

// awaitReturn returns when a server that is being started first served its probe.
func (s *site) awaitReturn(server *privateServer, started <-chan error) time.Time {
	for deadline := time.Now().Add(patience); ; time.Sleep(50 * time.Millisecond) {
		ctx, cancel := context.WithTimeout(s.t.Context(), 5*time.Second)
		err := s.probes[server.name](ctx)
		cancel()
		if now := time.Now(); err == nil || now.After(deadline) {
			must(s.t, errors.Join(err, <-started))
			return now
		}
	}
}

// wire returns a new way to the server in a URL, and the URL that leads through
// it. Its port is fixed, so no other connection gets it while the wire is cut.
func (s *site) wire(t *testing.T, role, serverURL string) (*wire, string) {
	var w *wire
	address := func(port int) string { return fmt.Sprint("127.0.0.1:", s.basePort+port) }
	wired := editURL(t, serverURL, func(u *url.URL) {
		server := u.Host
		if u.Scheme == "kafka" {
			server, u.Host = address(10+2*s.kafkaWires), address(11+2*s.kafkaWires)
			s.kafkaWires++
		} else {
			u.Host = address(10 + 2*kafkaProxies + s.others)
			s.others++
		}
		w = newWire(t, role, u.Scheme, u.Host, server)
	})
	return w, wired
}

// A disk is a folder that is a small file system, if this user may mount one.
type disk struct {
	t       *testing.T
	dir     string
	mounted bool
}

func newDisk(t *testing.T) *disk {
	d := &disk{t: t, dir: t.TempDir()}
	if err := syscall.Mount("tmpfs", d.dir, "tmpfs", 0, "size=128m"); err != nil {
		t.Logf("no disk will be filled, as a tmpfs cannot be mounted: %v", err)
		return d
	}
	d.mounted = true
	t.Cleanup(func() { must(t, syscall.Unmount(d.dir, syscall.MNT_DETACH)) })
	return d
}

// fill takes all free space, and any that comes free, until done is true.
func (d *disk) fill(done func() bool) (free func()) {
	ballast, err := os.Create(filepath.Join(d.dir, "ballast"))
	must(d.t, err)
	defer ballast.Close()
	block := make([]byte, 1<<20)
	testenv.Eventually(d.t, "the full disk to be noticed", func() bool {
		for {
			if _, err := ballast.Write(block); errors.Is(err, syscall.ENOSPC) {
				return done()
			} else if err != nil {
				d.t.Fatal(err)
			}
		}
	})
	return func() { must(d.t, os.Remove(ballast.Name())) }
}
