//go:build unix

// Package pgtest runs a throw-away PostgreSQL cluster for tests. It listens on a private socket only.
// The folder of this name under cmd links to these files, since neither tree can import the other's.
package pgtest

import (
	"bytes"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
)

// nobody runs the cluster when the tests are root's, since PostgreSQL refuses to run as root.
const nobody = 65534

// T is the part of a testing.TB that a cluster needs.
type T interface {
	Helper()
	Skip(...any)
	Fatal(...any)
	Cleanup(func())
}

// Cluster is a cluster that is removed when its test ends.
type Cluster struct {
	// URL names its database "postgres".
	URL               string
	t                 T
	bin, dir, options string
}

// New starts a cluster, or skips the test if PostgreSQL is not installed. It does not wait for the disk, unless options say so.
func New(t T, options ...string) *Cluster {
	t.Helper()
	found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // Debian keeps it off the PATH
	if path, err := exec.LookPath("initdb"); err == nil {
		found = append(found, path)
	}
	if len(found) == 0 {
		t.Skip("PostgreSQL is not installed")
	}
	dir, err := os.MkdirTemp("/tmp", "pg") // short enough for a socket, and within nobody's reach
	if err == nil && os.Geteuid() == 0 {
		err = os.Chown(dir, nobody, nobody)
	}
	if err != nil {
		t.Fatal(err)
	}
	c := &Cluster{URL: "postgres://purser@/postgres?port=5432&host=" + url.QueryEscape(dir), t: t, bin: filepath.Dir(found[len(found)-1]), dir: dir, options: strings.Join(options, " ")}
	t.Cleanup(func() {
		_ = c.command("pg_ctl", "stop", "--mode=immediate").Run() // it may be stopped
		_ = os.RemoveAll(dir)
	})
	c.run("initdb", "--username=purser", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
	c.Start()
	return c
}

// Start returns once the cluster takes connections.
func (c *Cluster) Start() {
	c.t.Helper()
	c.run("pg_ctl", "start", "--wait", "--log="+filepath.Join(c.dir, "log"), "--options=-F -h '' -p 5432 -N 300 -k "+c.dir+" "+c.options)
}

// Crash ends the cluster with no checkpoint and no goodbye.
func (c *Cluster) Crash() {
	c.t.Helper()
	c.run("pg_ctl", "stop", "--wait", "--mode=immediate")
}

// Dump returns the database as SQL, with no remark or setting, since those differ between versions of PostgreSQL.
func (c *Cluster) Dump() []byte {
	c.t.Helper()
	out, err := c.command("pg_dump", "--no-owner", "--no-privileges", "--column-inserts", c.URL).Output()
	if err != nil {
		c.t.Fatal("pg_dump: ", err)
	}
	return regexp.MustCompile(`(?m)^(--( .*)?|SET \w+ = .*;|\\(un)?restrict .*)\n`).ReplaceAll(out, nil)
}

// Load runs what Dump returned.
func (c *Cluster) Load(sql []byte) {
	c.t.Helper()
	cmd := c.command("psql", "--quiet", "--no-psqlrc", "--set=ON_ERROR_STOP=1", c.URL)
	cmd.Stdin = bytes.NewReader(sql)
	if out, err := cmd.CombinedOutput(); err != nil {
		c.t.Fatal(fmt.Sprintf("psql: %v\n%s", err, out))
	}
}

func (c *Cluster) command(program string, args ...string) *exec.Cmd {
	if path, err := exec.LookPath(filepath.Join(c.bin, program)); err == nil { // the clients may be elsewhere on the PATH
		program = path
	}
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Env = c.dir, []string{"PGDATA=" + filepath.Join(c.dir, "data"), "PATH=" + os.Getenv("PATH"), "LC_ALL=C"}
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

func (c *Cluster) run(program string, args ...string) {
	c.t.Helper()
	if out, err := c.command(program, args...).CombinedOutput(); err != nil {
		log, _ := os.ReadFile(filepath.Join(c.dir, "log"))
		c.t.Fatal(fmt.Sprintf("%s: %v\n%s%s", program, err, out, log))
	}
}
