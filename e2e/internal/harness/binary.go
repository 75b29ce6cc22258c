package harness

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// Root returns the top of the source tree.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..", "..")
}

// Binary returns the path of a skein built from this tree, or the one that E2E_SKEIN names.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// build shares one file among the test packages, which run side by side: go build
// leaves it alone when it is up to date, so only the first of them links.
var build = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("E2E_SKEIN"); path != "" {
		return path, nil
	}
	path, flags, cgo := filepath.Join(Root(), "bin", "e2e", "skein"), []string{"build", "-buildvcs=false"}, "0"
	if Race {
		path, flags, cgo = path+"-race", append(flags, "-race"), "1"
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return "", err
	}
	lock, err := lockFile(path+".lock", 0)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	cmd := exec.Command("go", append(flags, "-ldflags=-w", "-o", path, "./cmd/skein")...)
	cmd.Dir, cmd.Env = Root(), append(os.Environ(), "CGO_ENABLED="+cgo)
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build skein: %w\n%s", err, out)
	}
	return path, nil
})

// lockFile holds a lock among processes until the file is closed.
func lockFile(path string, flags int) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDONLY, 0o644)
	if err != nil {
		return nil, err
	}
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|flags)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// environment is the test's own, less any SKEIN_ variable, plus extra.
func environment(extra []string) []string {
	var env []string
	for _, entry := range os.Environ() {
		if !strings.HasPrefix(entry, "SKEIN_") {
			env = append(env, entry)
		}
	}
	// By default a race build sleeps for a second when it exits.
	return append(append(env, "GORACE=atexit_sleep_ms=0"), extra...)
}

// Result is what a command printed, and how it ended.
type Result struct {
	Stdout, Stderr string
	Code           int
}

// Run runs skein to its end, in an empty directory.
func Run(t testing.TB, args ...string) Result {
	t.Helper()
	return RunInput(t, "", args...)
}

// RunInput is Run with standard input.
func RunInput(t testing.TB, input string, args ...string) Result {
	t.Helper()
	binary := Binary(t)
	cmd := exec.CommandContext(Context(t), binary, args...)
	var stdout, stderr bytes.Buffer
	cmd.Dir, cmd.Env = t.TempDir(), environment(nil)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil || cmd.ProcessState.ExitCode() < 0 {
		t.Fatalf("skein %s: %v\n%s%s", strings.Join(args, " "), err, &stdout, &stderr)
	}
	reportCrash(t, "skein "+strings.Join(args, " "), stderr.String())
	return Result{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}
