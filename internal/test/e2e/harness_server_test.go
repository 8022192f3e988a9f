package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"testing"
)

// A privateServer belongs to one test, which may stop it.
type privateServer struct {
	name, url, dir string
	env            []string
}

// startServer starts "postgres", "mysql", "mariadb" or "kafka" on the ports above basePort.
func startServer(t *testing.T, name string, basePort int, env ...string) *privateServer {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("scripts/servers needs Linux")
	}
	// Not t.TempDir, which the server's user could not enter.
	dir, err := os.MkdirTemp("", "reel-"+name+"-")
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	must(t, os.Chmod(dir, 0o755))
	s := &privateServer{name: name, dir: dir, env: append(env, "REEL_SERVERS_DIR="+dir, "REEL_SERVERS_PORT="+strconv.Itoa(basePort))}
	t.Cleanup(func() { must(t, s.do("down")) })
	must(t, s.do("up"))
	variables, err := s.script("env")
	must(t, err)
	s.url = regexp.MustCompile(`\w+://\S+`).FindString(variables)
	return s
}

// portsFor returns a base port from which a server that listens at offset gets a free one.
func portsFor(t *testing.T, offset int) int {
	t.Helper()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, free.Close())
	return free.Addr().(*net.TCPAddr).Port - offset
}

// do runs a command of scripts/servers.
func (s *privateServer) do(command string) error {
	_, err := s.script(command)
	return err
}

func (s *privateServer) script(command string) (string, error) {
	cmd := exec.Command("../../../scripts/servers", command, s.name)
	cmd.Env = append(os.Environ(), s.env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("scripts/servers %s %s: %w\n%s", command, s.name, err, out)
	}
	return string(out), err
}
