package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"syscall"
	"testing"
	"time"
)

// forking is held while a process is started; see reserve.
var forking sync.Mutex

// Process is a running skein command. It is killed when the test ends.
type Process struct {
	t      testing.TB
	name   string
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// Spawn starts skein in dir, with its output in a new file there.
func Spawn(t testing.TB, name, dir string, env []string, args ...string) *Process {
	t.Helper()
	binary := Binary(t)
	log, err := os.CreateTemp(dir, "output-*.log")
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	p := &Process{t: t, name: name, cmd: exec.Command(binary, args...), log: filepath.Clean(log.Name()), exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = dir, environment(env), log, log
	p.cmd.SysProcAttr = dieWithParent()
	forking.Lock()
	err = p.cmd.Start()
	forking.Unlock()
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = p.cmd.Wait() // Wait reports the exit code
		close(p.exited)
	}()
	t.Cleanup(func() {
		p.Kill()
		output := p.Output()
		reportCrash(t, name, output)
		if t.Failed() {
			t.Logf("the end of %s's output:\n%s", name, output[max(0, len(output)-4000):])
		}
	})
	return p
}

var crash = regexp.MustCompile(`(?m)^(WARNING: DATA RACE|panic: |fatal error: )`)

func reportCrash(t testing.TB, name, output string) {
	if at := crash.FindStringIndex(output); at != nil {
		t.Errorf("%s crashed or raced:\n%s", name, output[at[0]:min(len(output), at[0]+8000)])
	}
}

// PID returns the process's ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Output returns all that the process has printed.
func (p *Process) Output() string {
	output, err := os.ReadFile(p.log)
	if err != nil {
		p.t.Errorf("read %s's output: %v", p.name, err)
	}
	return string(output)
}

// Running reports whether the process has been started and has not exited.
func (p *Process) Running() bool {
	if p == nil {
		return false
	}
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Signal sends a signal, unless the process has exited.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Wait returns the exit code, or -1 after a fatal signal.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(Patience):
		p.Signal(syscall.SIGQUIT) // its goroutines show in the test's log
		<-p.exited
		p.t.Fatalf("%s has not exited after %s", p.name, Patience)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Kill sends SIGKILL and waits for the exit.
func (p *Process) Kill() {
	if p != nil {
		p.Signal(syscall.SIGKILL)
		<-p.exited
	}
}

// Stop sends SIGTERM, and fails the test unless the process then exits with 0.
func (p *Process) Stop() {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	if code := p.Wait(); code != 0 {
		p.t.Fatalf("%s exited with %d after SIGTERM", p.name, code)
	}
}

// Freeze sends SIGSTOP, and returns once every thread of the process has stopped.
func (p *Process) Freeze() {
	p.Signal(syscall.SIGSTOP)
	awaitStopped(p.PID())
}

// Thaw sends SIGCONT.
func (p *Process) Thaw() { p.Signal(syscall.SIGCONT) }
