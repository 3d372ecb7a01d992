package faults

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/purserhq/purser/cmd/internal/fleettest"
	"github.com/purserhq/purser/cmd/internal/scripted"
	"github.com/purserhq/purser/daemon"
	"github.com/purserhq/purser/proto"
	"github.com/purserhq/purser/proto/home"
	"github.com/purserhq/purser/server"
)

// Copies of the test binary are the keepers, the agents, and the daemons that are to be killed.
func TestMain(m *testing.M) {
	var err error
	switch dir := home.Dir(os.Getenv("PURSER_HOME")); append(os.Args, "")[1] {
	case "keeper":
		err = daemon.RunKeeper(dir, "test")
	case "daemon":
		err = serveDaemon(dir, os.Args[2], os.Args[3])
	case scripted.Command:
		os.Exit(scripted.Main(os.Args[2:]))
	default:
		os.Exit(runTests(m))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runTests(m *testing.M) int {
	flag.DurationVar(&fleettest.Patience, "patience", fleettest.Patience, "the longest wait for any one event")
	scratch, err := os.MkdirTemp("", "faults")
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	defer os.RemoveAll(scratch)
	os.Setenv("HOME", scratch)
	os.Setenv("GORACE", "atexit_sleep_ms=0")
	os.Unsetenv(proto.EnvSocket)
	_ = flag.Set("test.parallel", "4") // some tests only wait; the command line overrides it
	return m.Run()
}

func daemonSettings(dir home.Dir, log io.Writer) daemon.Settings {
	self, _ := os.Executable() // without it, the keeper does not start
	return daemon.Settings{
		Home: dir, Version: "test", Keeper: []string{self, "keeper"}, Log: slog.New(slog.NewTextHandler(log, nil)),
		Host: func(ctx context.Context, data string, args proto.HostArgs) (daemon.Server, error) {
			return server.Listen(ctx, server.ListenSettings{Data: data, HostArgs: args})
		},
	}
}

// serveDaemon prints a line when its socket is open, and serves until its input ends.
func serveDaemon(dir home.Dir, auditSize, webhook string) (err error) {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	config := daemon.DefaultConfig()
	config.Alerts.Webhook, config.Alerts.After = webhook, time.Millisecond
	if config.AuditSize, err = strconv.ParseInt(auditSize, 10, 64); err != nil {
		return err
	}
	d, err := daemon.New(ctx, daemonSettings(dir, os.Stderr), config)
	if err != nil {
		return err
	}
	go func() { // ends with the process
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()
	fmt.Println("ready")
	return d.Serve(ctx)
}

const envAlone = "PURSER_TEST_ALONE"

// alone reports whether the test has a process to itself. If not, it runs the test in one, and passes on how that went.
func alone(t *testing.T, attributes *syscall.SysProcAttr) bool {
	t.Helper()
	if os.Getenv(envAlone) == t.Name() {
		return true
	}
	t.Parallel()
	cmd := exec.Command(must(os.Executable()), "-test.run=^"+regexp.QuoteMeta(t.Name())+"$", "-test.v", "-test.timeout=20m", "-patience="+fleettest.Patience.String())
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), envAlone+"="+t.Name()), attributes
	switch out, err := cmd.CombinedOutput(); {
	case cmd.ProcessState == nil:
		skip(t, "a namespace cannot be made: %v", err)
	case err == nil && bytes.Contains(out, []byte("--- PASS: "+t.Name())):
		t.Logf("%s", out)
	case err == nil:
		skip(t, "%s", out)
	default:
		t.Fatalf("%v:\n%s", err, out)
	}
	return false
}

// skip skips a test that this system cannot run, or with PURSER_TEST_NO_SKIP set fails it.
func skip(t *testing.T, format string, args ...any) {
	t.Helper()
	if os.Getenv("PURSER_TEST_NO_SKIP") != "" {
		t.Fatalf(format, args...)
	}
	t.Skipf(format, args...)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errOf[T any](_ T, err error) error { return err }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
