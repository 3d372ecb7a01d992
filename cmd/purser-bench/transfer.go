package main

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	gigabyte = 1_000_000_000
	// ofOpenSSH is the least share of OpenSSH's speed that a transfer or a forward should have.
	ofOpenSSH = 0.7
)

// noise returns a file of a gigabyte that does not compress.
func (b *bench) noise() string {
	path := filepath.Join(b.dir, "noise")
	if _, err := os.Stat(path); err != nil {
		file, err := os.Create(path)
		must(err)
		_, err = io.CopyN(file, rand.NewChaCha8([32]byte{}), gigabyte)
		must(errors.Join(err, file.Sync(), file.Close()))
	}
	return path
}

// besideSSH runs f with a guest who may change the run's files through the relay, and an sshd.
func (b *bench) besideSSH(f func(ours, theirs *contender)) {
	with(b.newRelayed, func(ours *contender) {
		ours.output(b.purser, "grant", "far", "--to", "guest", "--caps", "files", "--on", "root:"+b.dir)
		with(b.newSSH, func(theirs *contender) { f(ours, theirs) })
	})
}

func (c *contender) scp(args ...string) *exec.Cmd {
	return c.command(slices.Concat([]string{"scp", "-p"}, c.ssh, args)...)
}

// copied times a command that copies source to dest, and checks and removes the copy. What it left for the
// disk to do is waited for off the clock, so that it falls in nobody's turn.
func copied(cmd *exec.Cmd, source, dest string) (seconds float64) {
	began := time.Now()
	if out, err := cmd.CombinedOutput(); err != nil {
		must(fmt.Errorf("%q: %w: %s", cmd.Args, err, out))
	}
	seconds = time.Since(began).Seconds()
	must(exec.Command("diff", "-rq", source, dest).Run())
	must(os.RemoveAll(dest))
	syscall.Sync()
	return seconds
}

func asFast(name, unit string, ours, theirs, goal float64) {
	wanted, met := "", ""
	if goal > 0 {
		wanted, met = fmt.Sprintf("at least %.2g×", goal), verdict(ours >= goal*theirs)
	}
	fmt.Printf("| %s | %.0f %s | %.0f %s | %.3g× as fast | %s | %s |\n", name, ours, unit, theirs, unit, ours/theirs, wanted, met)
}

// peakResident returns the most memory that some processes have together while f runs.
func peakResident(pids []int, f func()) (peak float64) {
	var done atomic.Bool
	var sampling sync.WaitGroup
	sampling.Go(func() {
		for ; !done.Load(); time.Sleep(20 * time.Millisecond) {
			peak = max(peak, resident(pids))
		}
	})
	defer done.Store(true)
	f()
	done.Store(true)
	sampling.Wait()
	return peak
}

func (b *bench) transfer() {
	source, dest := b.noise(), filepath.Join(b.dir, "copy")
	b.besideSSH(func(ours, theirs *contender) {
		var get, put [2][]float64
		pids := []int{ours.servers()[0], ours.relay}
		idle, extra := resident(pids), 0.0
		for range min(b.rounds, 5) {
			cmd := ours.guest.command(b.purser, "files", "get", "far:"+source, dest)
			peak := peakResident(pids, func() { get[0] = append(get[0], 1000/copied(cmd, source, dest)) })
			extra = max(extra, peak-idle+float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)*1024/1e6)
			get[1] = append(get[1], 1000/copied(theirs.scp("far:"+source, dest), source, dest))
		}
		for range min(b.rounds, 5) {
			put[0] = append(put[0], 1000/copied(ours.guest.command(b.purser, "files", "put", source, "far:"+dest), source, dest))
			put[1] = append(put[1], 1000/copied(theirs.scp(source, "far:"+dest), source, dest))
		}
		asFast("`get` of 1 GB through the relay, beside scp", "MB/s", median(get[0]), median(get[1]), ofOpenSSH)
		fmt.Printf("| extra memory for it | %.3g MB | | | at most 50 MB | %s |\n", extra, verdict(extra <= 50))
		asFast("`put` of the same", "MB/s", median(put[0]), median(put[1]), 0)
	})
}

func (b *bench) transferFolder() {
	const folders, each = 100, 50
	source, dest := filepath.Join(b.dir, "folder"), filepath.Join(b.dir, "copy")
	content := make([]byte, 4<<10)
	for n := range folders * each {
		dir := filepath.Join(source, strconv.Itoa(n/each))
		must(errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(filepath.Join(dir, strconv.Itoa(n)), content, 0o600)))
	}
	syscall.Sync()
	b.besideSSH(func(ours, theirs *contender) {
		var rate [2][]float64
		for range min(b.rounds, 5) {
			rate[0] = append(rate[0], folders*each/copied(ours.guest.command(b.purser, "files", "get", "far:"+source, dest), source, dest))
			rate[1] = append(rate[1], folders*each/copied(theirs.scp("-r", "far:"+source, dest), source, dest))
		}
		asFast("`get` of 5,000 files of 4 KiB, beside `scp -r`", "files/s", median(rate[0]), median(rate[1]), 0)
	})
}

// echoInTransfer times keys on the machine's one link, only while a get is running on it.
func (b *bench) echoInTransfer() {
	source, dest := b.noise(), filepath.Join(b.dir, "copy")
	b.besideSSH(func(ours, _ *contender) {
		t := ours.echoing()
		var samples []float64
		for len(samples) < 100*b.rounds {
			cmd, ended := ours.guest.command(b.purser, "files", "get", "far:"+source, dest), make(chan error, 1)
			must(cmd.Start())
			go func() { ended <- cmd.Wait() }()
			for n := len(samples); len(ended) == 0; n++ {
				samples = append(samples, t.key(n))
			}
			must(errors.Join(<-ended, os.Remove(dest)))
		}
		limit("key echo on the same link during it", "ms", samples, 20)
	})
}

// serveBytes sends a gigabyte to each connection that asks with one byte.
func serveBytes(address string) error {
	listener, err := net.Listen("tcp", address)
	block := make([]byte, gigabyte/4000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(block) // it cannot fail
	for err == nil {
		var conn net.Conn
		if conn, err = listener.Accept(); err == nil {
			_, failed := conn.Read(make([]byte, 1))
			for sent := 0; sent < gigabyte && failed == nil; sent += len(block) {
				_, failed = conn.Write(block)
			}
			conn.Close()
		}
	}
	return err
}

func (b *bench) forward() {
	self, err := os.Executable()
	must(err)
	b.besideSSH(func(ours, theirs *contender) {
		source := spareAddress()
		ours.open("main", fmt.Sprintf("exec %q -source %s", self, source))
		awaitListener(source)
		ours.output(b.purser, "grant", "far", "--to", "guest", "--caps", "ports", "--on", fmt.Sprint("port:main/", source.Port))
		var local [2]*net.TCPAddr
		local[0] = spareAddress()
		ours.background(ours.guest.command(b.purser, "forward", "far/main", strconv.Itoa(source.Port), "--local", strconv.Itoa(local[0].Port)))
		awaitListener(local[0])
		local[1] = spareAddress()
		theirs.background(theirs.command(slices.Concat([]string{"ssh", "-N", "-L", fmt.Sprint(local[1], ":", source)}, theirs.ssh, []string{"far"})...))
		awaitListener(local[1])
		var rate [2][]float64
		for range min(b.rounds, 5) {
			for i, address := range local {
				began := time.Now()
				drain(address)
				rate[i] = append(rate[i], 1000/time.Since(began).Seconds())
			}
		}
		asFast("1 GB through a forward, beside `ssh -L`", "MB/s", median(rate[0]), median(rate[1]), ofOpenSSH)
	})
}

func drain(address *net.TCPAddr) {
	conn, err := net.Dial("tcp", address.String())
	must(err)
	defer conn.Close()
	_, err = conn.Write([]byte{0})
	got := 0
	for buf, n := make([]byte, 256<<10), 0; err == nil; got += n {
		n, err = conn.Read(buf)
	}
	if got != gigabyte {
		must(fmt.Errorf("%d bytes came through: %w", got, err))
	}
}
