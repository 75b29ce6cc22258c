package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// server is the processes of one broker, and the directory with their data and logs.
type server struct {
	dir       string
	addresses []string // for clients
	admin     []string
	commands  [][]string
	processes []*exec.Cmd
}

func (b *bench) newServer() (*server, error) {
	dir, err := os.MkdirTemp(b.dir, "broker-")
	return &server{dir: dir}, err
}

// nextPort walks a range below the ephemeral one, so that no outgoing connection takes a port first.
var nextPort = 7000

func freeAddresses(count int) (addresses []string) {
	for ; len(addresses) < count && nextPort < 32000; nextPort++ {
		address := "127.0.0.1:" + strconv.Itoa(nextPort)
		if listener, err := net.Listen("tcp", address); err == nil && listener.Close() == nil {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// start runs the commands, and waits until one of the client addresses accepts.
func (s *server) start(ctx context.Context) error {
	log, err := os.OpenFile(filepath.Join(s.dir, "output.log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	for _, words := range s.commands {
		cmd := exec.CommandContext(ctx, words[0], words[1:]...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = s.dir, log, log
		if err := cmd.Start(); err != nil {
			return err
		}
		s.processes = append(s.processes, cmd)
	}
	return await(ctx, "the broker accepts clients", func() bool {
		return slices.ContainsFunc(s.addresses, func(address string) bool {
			conn, err := net.DialTimeout("tcp", address, time.Second)
			return err == nil && conn.Close() == nil
		})
	})
}

// use starts the server, runs work, and removes the server again. A failure carries the end of its log.
func (s *server) use(ctx context.Context, work func() error) error {
	defer os.RemoveAll(s.dir)
	defer s.kill()
	err := s.start(ctx)
	if err == nil {
		err = work()
	}
	if err != nil {
		log, _ := os.ReadFile(filepath.Join(s.dir, "output.log"))
		return fmt.Errorf("%w\nthe broker's output ends:\n%s", err, log[max(0, len(log)-2000):])
	}
	return nil
}

func (s *server) kill() {
	for _, cmd := range s.processes {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // it reports the kill
	}
	s.processes = nil
}

func procPath(cmd *exec.Cmd, name string) string {
	return fmt.Sprintf("/proc/%d/%s", cmd.Process.Pid, name)
}

// cpu is the user and system time of all the processes, which Linux counts in hundredths of a second.
func (s *server) cpu() (total time.Duration, err error) {
	for _, cmd := range s.processes {
		stat, err := os.ReadFile(procPath(cmd, "stat"))
		if err != nil {
			return 0, err
		}
		for _, field := range strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))[11:13] {
			ticks, err := strconv.Atoi(field)
			if err != nil {
				return 0, err
			}
			total += time.Duration(ticks) * 10 * time.Millisecond
		}
	}
	return total, nil
}

// The lines of a process's status that tell its resident memory.
const (
	peakMemory    = "VmHWM:"
	presentMemory = "VmRSS:"
)

// memory is that of the largest process, in MiB.
func (s *server) memory(line string) (largest float64, err error) {
	for _, cmd := range s.processes {
		status, err := os.ReadFile(procPath(cmd, "status"))
		if err != nil {
			return 0, err
		}
		var kib float64
		_, rest, _ := strings.Cut(string(status), line)
		if _, err := fmt.Sscan(rest, &kib); err != nil {
			return 0, fmt.Errorf("the broker has exited: %w", err)
		}
		largest = max(largest, kib/1024)
	}
	return largest, nil
}

func (s *server) resetPeakMemory() (err error) {
	for _, cmd := range s.processes {
		err = errors.Join(err, os.WriteFile(procPath(cmd, "clear_refs"), []byte("5"), 0))
	}
	return err
}

// disk is the size of all files, in MiB. Those that vanish during the walk count as nothing.
func (s *server) disk() (mib float64) {
	_ = filepath.WalkDir(s.dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil {
				mib += float64(info.Size()) / (1 << 20)
			}
		}
		return nil
	})
	return mib
}
