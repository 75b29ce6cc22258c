package devnet

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	configFile   = "activemq.xml"
	logFile      = "node.log"
	restartDelay = 5 * time.Second  // long enough to watch the failover
	stopTimeout  = 10 * time.Second // from SIGTERM to SIGKILL
)

// process is one node, as a child of this program.
type process struct {
	name, url, admin, config string
	args                     []string
	pid                      atomic.Int64
}

// supervise keeps the node running until ctx ends. A node that fails by itself ends the network.
func (p *process) supervise(ctx context.Context, root string, say func(string, ...any)) error {
	dir := filepath.Join(root, p.name)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(dir, configFile), []byte(p.config), 0o600); err != nil {
		return err
	}
	for {
		code, err := p.run(ctx, dir)
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return fmt.Errorf("start %s: %w", p.name, err)
		}
		if code > 0 {
			log, _ := os.ReadFile(filepath.Join(dir, logFile)) // without it, the code is all there is to say
			return fmt.Errorf("%s exited with code %d; its log ends:\n%s", p.name, code, log[max(0, len(log)-2000):])
		}
		say("%s has stopped, and starts again in %s", p.name, restartDelay)
		select {
		case <-time.After(restartDelay):
		case <-ctx.Done():
			return nil
		}
	}
}

func (p *process) run(ctx context.Context, dir string) (exitCode int, err error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	log, err := os.OpenFile(filepath.Join(dir, logFile), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return 0, err
	}
	defer log.Close()
	cmd := exec.CommandContext(ctx, self, p.args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = dir, log, log, childAttributes()
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "SKEIN_") })
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(syscall.SIGTERM) }, stopTimeout
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	p.pid.Store(int64(cmd.Process.Pid))
	_ = cmd.Wait() // the exit code says how it ended
	return cmd.ProcessState.ExitCode(), nil
}
