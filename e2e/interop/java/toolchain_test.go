//go:build interop

package java

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const dependencyPlugin = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1"

// Short-lived programs start much sooner without the optimizing compiler.
var quickStart = []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"}

// run runs a tool to its end and returns its output. The limit only catches a hang.
func run(t *testing.T, tool string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath(tool); err != nil {
		t.Fatalf("%s is not on the PATH; install a JDK (17 or later) and Maven, for example with: apt-get install default-jdk maven", tool)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 8*time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, tool, args...)
	command.Env = append(os.Environ(), "MAVEN_OPTS="+os.Getenv("MAVEN_OPTS")+" "+strings.Join(quickStart, " "))
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", tool, err, output)
	}
	return string(output)
}

// program is compiled Java, as a class path.
type program string

// compile builds sources from testdata/src against the libraries in
// testdata/NAMESPACE/pom.xml. They are written for jakarta.jms, and differ for
// javax.jms only in their imports.
func compile(t *testing.T, namespace string, sources ...string) program {
	t.Helper()
	dir := t.TempDir()
	list := filepath.Join(dir, "libraries")
	run(t, "mvn", "--batch-mode", "--quiet", "--file", filepath.Join("testdata", namespace, "pom.xml"),
		dependencyPlugin+":build-classpath", "-Dmdep.outputFile="+list)
	libraries, err := os.ReadFile(list)
	if err != nil {
		t.Fatal(err)
	}

	args := []string{"-Xlint:all", "-Werror", "-proc:none", "-encoding", "UTF-8", "-cp", string(libraries), "-d", dir}
	for _, option := range quickStart {
		args = append(args, "-J"+option)
	}
	for _, name := range append(sources, "Checks") {
		text, err := os.ReadFile(filepath.Join("testdata", "src", name+".java"))
		if err != nil {
			t.Fatal(err)
		}
		file := filepath.Join(dir, name+".java")
		if err := os.WriteFile(file, bytes.ReplaceAll(text, []byte("jakarta.jms"), []byte(namespace+".jms")), 0o600); err != nil {
			t.Fatal(err)
		}
		args = append(args, file)
	}
	run(t, "javac", args...)
	return program(dir + string(os.PathListSeparator) + string(libraries))
}

// check runs a class whose main calls Checks.run, and fails unless all of its scenarios pass.
func (p program) check(t *testing.T, class string, args ...string) {
	t.Helper()
	options := append([]string{"-Xmx512m", "-cp", string(p),
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dorg.slf4j.simpleLogger.log.org.apache.activemq.TransactionContext=error"}, quickStart...)
	output := run(t, "java", append(append(options, class), args...)...)
	if !strings.Contains(output, "all passed") {
		t.Fatalf("%s ended early:\n%s", class, output)
	}
	t.Log(output)
}
