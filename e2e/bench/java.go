package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const dependencyPlugin = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1"

func runTool(tool string, args ...string) error {
	if _, err := exec.LookPath(tool); err != nil {
		return fmt.Errorf("%w; install a JDK (17 or later) and Maven", err)
	}
	if out, err := exec.Command(tool, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", tool, err, out)
	}
	return nil
}

// classPath compiles a class against the libraries of projects below java/, once.
func (b *bench) classPath(class string, projects ...string) (string, error) {
	key := class + "-" + strings.Join(projects, "-")
	if path, built := b.java[key]; built {
		return path, nil
	}
	progress("building %s", key)
	path := filepath.Join(b.dir, key)
	classes := path
	for _, project := range projects {
		list := filepath.Join(b.dir, project+".jars")
		if err := runTool("mvn", "--batch-mode", "--quiet", "--file", filepath.Join("java", project, "pom.xml"),
			dependencyPlugin+":build-classpath", "-Dmdep.outputFile="+list); err != nil {
			return "", err
		}
		jars, err := os.ReadFile(list)
		if err != nil {
			return "", err
		}
		path += string(os.PathListSeparator) + string(jars)
	}
	b.java[key] = path
	return path, runTool("javac", "-Xlint:all,-path,-classfile", "-Werror", "-proc:none", "-cp", path, "-d", classes, filepath.Join("java", class+".java"))
}

// javaServer gives a peer the heap that ActiveMQ ships with.
func (b *bench) javaServer(project, class string) (*server, error) {
	path, err := b.classPath(class, project)
	if err != nil {
		return nil, err
	}
	s, err := b.newServer()
	s.addresses = freeAddresses(1)
	_, port, _ := net.SplitHostPort(s.addresses[0])
	s.commands = [][]string{{"java", "-Xmx1g", "-cp", path, class, port, s.dir}}
	return s, err
}

func (b *bench) openWireDriver(s *server) (driver, error) {
	return b.javaDriver("org.apache.activemq.ActiveMQConnectionFactory", "tcp://"+s.addresses[0])
}

// coreDriver is Artemis's own client. It confirms asynchronous sends only if it has a window for them.
func (b *bench) coreDriver(s *server) (driver, error) {
	return b.javaDriver("org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory", "tcp://"+s.addresses[0]+"?confirmationWindowSize=1048576")
}

// jmsDriver talks to java/Driver.java.
type jmsDriver struct {
	cmd    *exec.Cmd
	in     io.WriteCloser
	out    *bufio.Reader
	stderr strings.Builder
}

func (b *bench) javaDriver(factory, url string) (driver, error) {
	path, err := b.classPath("Driver", "activemq", "artemis")
	if err != nil {
		return nil, err
	}
	d := &jmsDriver{cmd: exec.Command("java", "-XX:+UseSerialGC", "-Xmx3g", "-cp", path, "Driver", factory, url)}
	d.cmd.Stderr = &d.stderr
	if d.in, err = d.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	out, err := d.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	d.out = bufio.NewReader(out)
	return d, d.cmd.Start()
}

func (d *jmsDriver) ask(words ...any) (string, error) {
	_, _ = fmt.Fprintln(d.in, words...) // if it has exited, reading fails too
	answer, err := d.out.ReadString('\n')
	if err != nil {
		d.close()
		return "", fmt.Errorf("the Java client failed:\n%s", &d.stderr)
	}
	return strings.TrimSpace(answer), nil
}

func (d *jmsDriver) start(_ context.Context, w workload) error {
	_, err := d.ask("start", w.destination(), w.producers, w.consumers, w.window, w.rate, w.persistent, w.topic)
	return err
}

func (d *jmsDriver) count() (int64, error) {
	answer, err := d.ask("count")
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(answer, 10, 64)
}

func (d *jmsDriver) latencies() (seen []time.Duration, err error) {
	answer, err := d.ask("latencies")
	for _, field := range strings.Fields(answer) {
		nanos, err := strconv.ParseInt(field, 10, 64)
		if err != nil {
			return nil, err
		}
		seen = append(seen, time.Duration(nanos))
	}
	return seen, err
}

func (d *jmsDriver) stop(context.Context) error {
	_, err := d.ask("stop")
	return err
}

func (d *jmsDriver) close() {
	_ = d.cmd.Process.Kill()
	_ = d.cmd.Wait() // it reports the kill
}
