package admin

import (
	"encoding/json"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skeinmq/skein/proto/adminapi"
)

type schema struct {
	Ref        string `json:"$ref"`
	Type       string
	Items      *schema
	Required   []string
	Properties map[string]schema
}

type description struct {
	Paths      map[string]map[string]any
	Components struct{ Schemas map[string]schema }
}

func readDescription(t *testing.T) (d description) {
	if err := json.Unmarshal(openAPI, &d); err != nil {
		t.Fatal(err)
	}
	return d
}

func TestOpenAPIDescribesExactlyTheRoutes(t *testing.T) {
	var described, served []string
	for path, operations := range readDescription(t).Paths {
		for method := range operations {
			described = append(described, strings.ToUpper(method)+" "+path)
		}
	}
	for _, route := range new(Server).routes() {
		served = append(served, route.method+" "+route.path)
	}
	slices.Sort(described)
	if slices.Sort(served); !slices.Equal(described, served) {
		t.Errorf("openapi.json has\n%q\nand the server has\n%q", described, served)
	}
}

func TestOpenAPISchemasMatchTheGoTypes(t *testing.T) {
	schemas, seen := readDescription(t).Components.Schemas, map[string]bool{}
	var compare func(where string, goType reflect.Type, s schema)
	compare = func(where string, goType reflect.Type, s schema) {
		if goType.Kind() == reflect.Pointer {
			goType = goType.Elem()
		}
		if name, isRef := strings.CutPrefix(s.Ref, "#/components/schemas/"); isRef {
			where, s, seen[name] = name, schemas[name], true
		}
		want := map[reflect.Kind]string{
			reflect.String: "string", reflect.Bool: "boolean", reflect.Float64: "number", reflect.Slice: "array",
			reflect.Int: "integer", reflect.Int64: "integer", reflect.Uint64: "integer", reflect.Map: "object", reflect.Struct: "object",
		}[goType.Kind()]
		if goType == reflect.TypeFor[time.Time]() {
			want = "string"
		}
		switch {
		case s.Type != want:
			t.Errorf("%s has type %q, want %q", where, s.Type, want)
		case want == "array":
			compare(where, goType.Elem(), *s.Items)
		case want == "object" && goType.Kind() == reflect.Struct:
			if len(s.Properties) != goType.NumField() {
				t.Errorf("%s has %d properties for %d fields", where, len(s.Properties), goType.NumField())
			}
			for field := range goType.Fields() {
				name, _, optional := strings.Cut(field.Tag.Get("json"), ",")
				if optional && slices.Contains(s.Required, name) {
					t.Errorf("%s.%s is required, but may be left out", where, name)
				}
				compare(where+"."+name, field.Type, s.Properties[name])
			}
		}
	}
	for _, value := range []any{
		adminapi.Status{}, adminapi.Network{}, adminapi.Reload{}, adminapi.Done{}, adminapi.Messages{}, adminapi.Sent{},
		adminapi.Progress{}, adminapi.Explanation{}, adminapi.Advisory{}, adminapi.Released{},
		adminapi.NodeRequest{}, adminapi.SendRequest{}, adminapi.BulkRequest{}, adminapi.DestinationRequest{}, adminapi.ReleaseRequest{},
		adminapi.Page[adminapi.Destination]{}, adminapi.Page[adminapi.Subscription]{}, adminapi.Page[adminapi.Consumer]{},
		adminapi.Page[adminapi.Scheduled]{}, adminapi.Page[adminapi.Connection]{}, adminapi.Page[adminapi.Bridge]{}, adminapi.Page[adminapi.VirtualDestination]{},
	} {
		goType := reflect.TypeOf(value)
		name := goType.Name()
		if strings.HasPrefix(name, "Page[") {
			name = goType.Field(0).Type.Elem().Name() + "Page"
		}
		compare(name, goType, schema{Ref: "#/components/schemas/" + name})
	}
	for name := range schemas {
		if !seen[name] {
			t.Errorf("schema %s has no Go type", name)
		}
	}
}

func TestTheConsolesTypesMatchOpenAPI(t *testing.T) {
	source, err := os.ReadFile("console/api.d.ts")
	if err != nil {
		t.Fatal(err)
	}
	interfaces := regexp.MustCompile(`interface (\w+) \{([^}]*)\}`).FindAllStringSubmatch(string(source), -1)
	if len(interfaces) == 0 {
		t.Fatal("api.d.ts declares no interface")
	}
	schemas, field := readDescription(t).Components.Schemas, regexp.MustCompile(`(\w+)\??:`)
	for _, declared := range interfaces {
		got := convert(field.FindAllStringSubmatch(declared[2], -1), func(match []string) string { return match[1] })
		slices.Sort(got)
		if want := slices.Sorted(maps.Keys(schemas[declared[1]].Properties)); !slices.Equal(got, want) {
			t.Errorf("%s has the fields %v, want %v", declared[1], got, want)
		}
	}
}
