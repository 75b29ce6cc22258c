package deploy

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/skeinmq/skein/e2e/internal/harness"
)

func decode(t *testing.T, text string, into any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), into); err != nil {
		t.Fatal(err)
	}
}

// container is what the Dockerfile runs.
func container(t *testing.T, host string) machine {
	t.Helper()
	m := machine{host: host, files: map[string]string{}}
	for line := range strings.Lines(shipped(t, "image", "Dockerfile")) {
		instruction, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		switch source, isShipped := strings.CutPrefix(rest, "deploy/"); {
		case instruction == "ENV":
			m.env = append(m.env, rest)
		case instruction == "CMD":
			decode(t, rest, &m.args)
		case instruction == "COPY" && isShipped:
			from, to, _ := strings.Cut(source, " ")
			m.files[to] = shipped(t, from)
		}
	}
	return m
}

func compose(t *testing.T, name string) *site {
	t.Helper()
	var file struct {
		Services map[string]struct {
			Command, Volumes []string
			Environment      map[string]string
		}
	}
	decode(t, shipped(t, "compose", name), &file)
	var machines []machine
	for host, service := range file.Services {
		m := container(t, host)
		m.args = service.Command
		for name, value := range service.Environment {
			if strings.HasPrefix(value, "${SKEIN_PASSWORD") {
				value = password
			}
			m.env = append(m.env, name+"="+value)
		}
		for _, volume := range service.Volumes {
			if parts := strings.Split(volume, ":"); strings.HasPrefix(volume, "./") {
				m.files[parts[1]] = shipped(t, "compose", parts[0])
			}
		}
		machines = append(machines, m)
	}
	return start(t, machines...)
}

func TestImage(t *testing.T) {
	m := container(t, "image")
	m.env = append(m.env, "SKEIN_PASSWORD="+password)
	c := start(t, m).dial("image")
	passMessage(t, c, c)
}

func TestSystemdUnit(t *testing.T) {
	command := regexp.MustCompile(`(?m)^ExecStart=\S+ (.*)$`).FindStringSubmatch(shipped(t, "systemd", "skein.service"))[1]
	c := start(t, machine{
		host: "server", args: strings.Fields(command), env: []string{"SKEIN_HTTP=127.0.0.1:8161"}, // the default, said so that it is moved
		files: map[string]string{"/etc/skein/skein.yaml": shipped(t, "systemd", "skein.yaml")},
	}).dial("server")
	passMessage(t, c, c)
}

func TestComposeThreeNodes(t *testing.T) {
	c := compose(t, "three-nodes.yaml").dial("node-1", "node-2", "node-3")
	passMessage(t, c, c)
}

func TestComposePairWithWitness(t *testing.T) {
	c := compose(t, "pair-with-witness.yaml").dial("node-1", "node-2")
	passMessage(t, c, c)
}

func TestComposeTwoSitesAndTheirMetrics(t *testing.T) {
	s := compose(t, "two-sites.yaml")
	east := []string{"east-1", "east-2", "east-3"}
	passMessage(t, s.dial(east...), s.dial("west-1", "west-2", "west-3"))

	missing := regexp.MustCompile(`\b(skein|process)_\w+`).FindAllString(shipped(t, "monitoring", "alerts.yaml")+shipped(t, "monitoring", "dashboard.json"), -1)
	defer func() { t.Logf("metrics not seen: %v", missing) }()
	harness.Eventually(t, "east has every metric that the rules and the dashboard name", func() bool {
		for _, host := range east {
			metrics, _ := s.get(host, "/metrics")
			missing = slices.DeleteFunc(missing, func(name string) bool { return strings.Contains(metrics, "# TYPE "+name+" ") })
		}
		return len(missing) == 0
	})
}

func TestStatefulSet(t *testing.T) {
	type manifest struct {
		Data map[string]string
		Spec struct {
			Replicas int
			Template struct {
				Spec struct {
					Containers []struct {
						Args         []string
						VolumeMounts []struct {
							Name      string
							MountPath string `yaml:"mountPath"`
						} `yaml:"volumeMounts"`
					}
				}
			}
		}
	}
	var all manifest // only the ConfigMap has data, and only the StatefulSet a template
	for document := range strings.SplitSeq(shipped(t, "kubernetes", "skein.yaml"), "\n---\n") {
		decode(t, document, &all)
	}
	volumes := map[string]map[string]string{"config": all.Data, "tls": clusterSecret(t)}
	broker := all.Spec.Template.Spec.Containers[0]
	var pods []machine
	var hosts []string
	for i := range all.Spec.Replicas {
		m := container(t, fmt.Sprintf("skein-%d", i))
		m.args, m.files, m.env = nil, map[string]string{}, append(m.env, "SKEIN_PASSWORD="+password)
		for _, arg := range broker.Args {
			m.args = append(m.args, strings.NewReplacer("$(POD_NAME)", m.host, "$(POD_IP)", m.host).Replace(arg))
		}
		for _, mount := range broker.VolumeMounts {
			for name, text := range volumes[mount.Name] {
				m.files[mount.MountPath+"/"+name] = text
			}
		}
		pods, hosts = append(pods, m), append(hosts, m.host)
	}
	c := start(t, pods...).dial(hosts...)
	passMessage(t, c, c)
}

// clusterSecret is the secret that the manual has its reader make.
func clusterSecret(t *testing.T) map[string]string {
	t.Helper()
	dir := t.TempDir()
	if result := harness.Run(t, "tls", "init", "--dir", dir); result.Code != 0 {
		t.Fatal(result.Stderr)
	}
	secret := map[string]string{}
	for _, name := range []string{"ca.pem", "node.pem", "node-key.pem", "gossip.key"} {
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		secret[name] = string(text)
	}
	return secret
}
