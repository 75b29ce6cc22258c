// Package kubernetes holds the manifests in deploy/ to the Kubernetes API types.
// It is a module of its own, so that the broker does not depend on them.
package kubernetes

import (
	"os"
	"slices"
	"strings"
	"testing"

	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	rbac "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
)

// manifests decodes strictly: an unknown kind, an unknown field or a repeated one fails.
func manifests(t *testing.T) []runtime.Object {
	t.Helper()
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(apps.AddToScheme, core.AddToScheme, policy.AddToScheme, rbac.AddToScheme)
	if err := builder.AddToScheme(scheme); err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile("../../deploy/kubernetes/skein.yaml")
	if err != nil {
		t.Fatal(err)
	}
	decoder := serializer.NewCodecFactory(scheme, serializer.EnableStrict).UniversalDeserializer()
	var all []runtime.Object
	for document := range strings.SplitSeq(string(text), "\n---\n") {
		object, _, err := decoder.Decode([]byte(document), nil, nil)
		if err != nil {
			t.Fatalf("%v\nin:\n%s", err, document)
		}
		all = append(all, object)
	}
	return all
}

func named[T interface{ GetName() string }](t *testing.T, all []runtime.Object, name string) (found T) {
	t.Helper()
	for _, object := range all {
		if typed, ok := object.(T); ok && typed.GetName() == name {
			return typed
		}
	}
	t.Fatalf("there is no %T called %s", found, name)
	return found
}

func TestTheManifestsFitTogether(t *testing.T) {
	all := manifests(t)
	set := named[*apps.StatefulSet](t, all, "skein")
	pod := set.Spec.Template
	nodes, clients := named[*core.Service](t, all, set.Spec.ServiceName), named[*core.Service](t, all, "skein")
	if nodes.Spec.ClusterIP != core.ClusterIPNone || !nodes.Spec.PublishNotReadyAddresses {
		t.Error("nodes cannot find one another before they are ready")
	}
	budget := named[*policy.PodDisruptionBudget](t, all, "skein")
	for _, selector := range []labels.Set{set.Spec.Selector.MatchLabels, budget.Spec.Selector.MatchLabels, nodes.Spec.Selector, clients.Spec.Selector} {
		if len(selector) == 0 || !selector.AsSelector().Matches(labels.Set(pod.Labels)) {
			t.Errorf("%v does not select the pods", selector)
		}
	}
	broker, follow := pod.Spec.Containers[0], pod.Spec.Containers[1]
	for _, port := range slices.Concat(nodes.Spec.Ports, clients.Spec.Ports) {
		if !slices.Contains(broker.Ports, core.ContainerPort{Name: port.Name, ContainerPort: port.Port, Protocol: port.Protocol}) {
			t.Errorf("the broker has no port %s", port.Name)
		}
	}
	if broker.ReadinessProbe.HTTPGet.Path != "/healthz" {
		t.Error("slaves are never ready, so a rolling update would not finish")
	}
	binding := named[*rbac.RoleBinding](t, all, "skein")
	rule := named[*rbac.Role](t, all, binding.RoleRef.Name).Rules[0]
	account := named[*core.ServiceAccount](t, all, pod.Spec.ServiceAccountName)
	if binding.Subjects[0].Name != account.Name || !slices.Equal(rule.ResourceNames, []string{clients.Name}) ||
		!slices.Contains(follow.Args, "--service="+clients.Name) {
		t.Error("the follow container cannot steer the clients' Service, or can steer others")
	}
}
