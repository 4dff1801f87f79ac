//go:build interop

package interop

import (
	"bytes"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"spillway/test/rig"
)

// A postgres is a throwaway PostgreSQL server on loopback.
type postgres struct {
	t        *testing.T
	programs string
	port     string
}

// startPostgres runs a server with logical decoding until the test ends.
func startPostgres(t *testing.T) *postgres {
	t.Helper()
	db := &postgres{t: t, programs: postgresPrograms(t), port: freePort(t)}
	dir, err := os.MkdirTemp("", "spillway-postgres-") //nolint:usetesting // only the test's user can reach a t.TempDir
	rig.Check(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	owner := rig.DiesWithParent()
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root
		const nobody = 65534
		rig.Check(t, os.Chown(dir, nobody, nobody))
		if owner == nil {
			owner = &syscall.SysProcAttr{}
		}
		owner.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	asOwner := func(program string, args ...string) *exec.Cmd {
		command := exec.Command(filepath.Join(db.programs, program), append(args, "-D", dir)...)
		command.Dir, command.SysProcAttr = "/", owner
		return command
	}

	output, err := asOwner("initdb", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C", "--no-sync").CombinedOutput()
	if err != nil {
		t.Fatalf("initdb: %v\n%s", err, output)
	}
	var log strings.Builder
	server := asOwner("postgres", "-h", "127.0.0.1", "-p", db.port, "-k", "", "--wal_level=logical", "--fsync=off", "--timezone=UTC")
	server.Stderr = &log
	rig.Check(t, server.Start())
	t.Cleanup(func() {
		_ = server.Process.Signal(syscall.SIGQUIT) // ends its children too, at once
		if _ = server.Wait(); t.Failed() {
			t.Log(log.String()[max(log.Len()-2000, 0):])
		}
	})
	rig.Eventually(t, "PostgreSQL to answer", func() bool { return db.client("pg_isready").Run() == nil })
	return db
}

// postgresPrograms finds their directory, which Debian keeps off the PATH.
func postgresPrograms(t *testing.T) string {
	t.Helper()
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb")
	if len(debian) > 0 {
		return filepath.Dir(debian[len(debian)-1])
	}
	initdb, err := exec.LookPath("initdb")
	if err != nil {
		t.Fatal("initdb is not on PATH. Install PostgreSQL.")
	}
	return filepath.Dir(initdb)
}

func freePort(t *testing.T) string {
	t.Helper()
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	rig.Check(t, err)
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

func (db *postgres) client(program string, args ...string) *exec.Cmd {
	args = append(args, "--host=127.0.0.1", "--port="+db.port, "--username=postgres", "--dbname=postgres")
	command := exec.CommandContext(db.t.Context(), filepath.Join(db.programs, program), args...)
	command.Env = []string{"PGCLIENTENCODING=UTF8"} // and none of the user's settings
	return command
}

// run runs statements, each in a transaction of its own, and returns what they print.
func (db *postgres) run(statements string) string {
	db.t.Helper()
	var stderr bytes.Buffer
	psql := db.client("psql", "--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1")
	psql.Stdin, psql.Stderr = strings.NewReader(statements), &stderr
	output, err := psql.Output()
	if err != nil {
		db.t.Fatalf("psql: %v\n%s", err, &stderr)
	}
	return strings.TrimSpace(string(output))
}
