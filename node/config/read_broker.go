package config

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/skeinmq/skein/node/config/internal/tree"
)

// readBeans reads Spring's root element: first the properties files, then the broker.
func (r *reader) readBeans(beans *tree.Element) {
	var broker *tree.Element
	for _, e := range beans.Children {
		switch class := describe(e); {
		case e.Name == "broker" && broker != nil:
			r.report(Error, e, "a second broker; give each its own file and process")
		case e.Name == "broker":
			broker = e
		case e.Name == "property-placeholder" || e.Name == "bean" && strings.HasSuffix(class, "PlaceholderConfigurer"):
			r.readPlaceholderBean(e)
		case e.Name == "camelContext" || e.Name == "import" && imports(e, "camel"):
			r.report(Error, e, "Camel routes move messages, and Skein does not run them; run them in an application of their own, and remove this")
		case e.Name == "import" && imports(e, "jetty"):
			r.report(Notice, e, "the Jetty import has no meaning here: the console is on the admin port, --http")
		case e.Name == "import":
			r.report(Warning, e, "imported files are not read; move what belongs to the broker into this file")
		case slices.Contains(brokersOwn, e.Name) && e.Child("id") == nil:
			r.report(Error, e, "<%s> is outside <broker>, where it would have no effect; move it inside", e.Name)
		case e.Name == "":
			r.report(Error, e, "stray text in <beans>; remove it, or put it in <!-- -->")
		default:
			r.report(Notice, e, "%s belongs to Spring, and has no meaning here", class)
		}
	}
	if broker == nil {
		r.report(Error, beans, "<beans> holds no <broker>; name the file that does")
		return
	}
	r.readBroker(broker)
}

// brokersOwn are the elements whose loss would change who gets in or where messages go.
var brokersOwn = []string{
	"plugins", "simpleAuthenticationPlugin", "jaasAuthenticationPlugin", "jaasCertificateAuthenticationPlugin",
	"jaasDualAuthenticationPlugin", "authorizationPlugin", "sslContext", "transportConnectors", "networkConnectors",
	"destinations", "destinationPolicy", "destinationInterceptors", "systemUsage", "admin", "limits",
}

func imports(e *tree.Element, word string) bool {
	resource := e.Child("resource")
	return resource != nil && strings.Contains(resource.Text, word)
}

func (r *reader) readPlaceholderBean(bean *tree.Element) {
	for _, e := range bean.Children {
		switch e.Name {
		case "class", "id":
		case "location", "locations":
			r.readPropertyFiles(e)
		case "systemPropertiesModeName", "systemPropertiesMode", "system-properties-mode":
			r.vars.environmentFirst = strings.HasSuffix(e.Text, "OVERRIDE") || e.Text == "2"
		default:
			r.report(Notice, e, "%s belongs to Spring, and has no meaning here", e.Name)
		}
	}
}

// readPropertyFiles loads every file named in e, however its values are wrapped.
func (r *reader) readPropertyFiles(e *tree.Element) {
	for _, c := range e.Children {
		r.readPropertyFiles(c)
	}
	if !e.Scalar {
		return
	}
	text, _ := r.text(e)
	for _, resource := range splitList(text) {
		path := r.locate(resource)
		data, err := r.open(path)
		if err == nil {
			err = r.vars.load(path, data)
		}
		if errors.Is(err, fs.ErrNotExist) {
			r.report(Warning, e, "the properties file %s does not exist; variables must come from the environment", path)
		} else if err != nil {
			r.report(Error, e, "%v; correct the properties file, or remove it from here", err)
		}
	}
}

func (r *reader) readBroker(e *tree.Element) {
	b := r.broker
	r.lines[place{"broker", 0}] = e.Line
	if files := e.Child("propertyFiles"); files != nil {
		r.readPropertyFiles(files)
	}
	if first := e.Child("environmentFirst"); first != nil {
		r.setValue(first, &r.vars.environmentFirst)
	}
	defaultPorts := b.TransportConnectors
	b.TransportConnectors = nil
	r.declaresTransports = e.Child("transportConnectors") != nil
	r.read(e, scope{
		values: fields(b),
		sections: sections{
			"propertyFiles":      func(*tree.Element) {}, // both are read above, before any variable is used
			"environmentFirst":   func(*tree.Element) {},
			"transportConnector": r.readTransportConnector,
			"networkConnector":   r.readNetworkConnector,
			"policyEntry":        r.readPolicy,
			"destinations":       r.readStartupDestinations,
			"compositeQueue":     r.readComposite,
			"compositeTopic":     r.readComposite,
			"virtualTopic":       r.readVirtualTopic,
			"mirroredQueue":      r.readMirroredQueue,
			"systemUsage":        r.readSystemUsage,
			"sslContext":         r.readSSLContext,
			"admin": func(e *tree.Element) {
				r.lines[place{"admin", 0}] = e.Line
				r.read(e, scope{values: fields(&b.Admin), strict: true})
			},
			"limits": func(e *tree.Element) {
				r.lines[place{"limits", 0}] = e.Line
				r.read(e, scope{values: fields(&b.Limits), strict: true})
			},
			"simpleAuthenticationPlugin":          r.readSimpleAuthentication,
			"jaasAuthenticationPlugin":            r.readJAAS,
			"jaasCertificateAuthenticationPlugin": r.readJAAS,
			"jaasDualAuthenticationPlugin":        r.readJAAS,
			"authorizationPlugin":                 r.readAuthorization,
		},
		wrappers: wrappers{
			"transportConnectors": "transportConnector", "networkConnectors": "networkConnector",
			"destinationPolicy": "policyEntry", "policyMap": "policyEntry", "policyEntries": "policyEntry", "defaultEntry": "policyEntry",
			"destinationInterceptors": "", "virtualDestinationInterceptor": "", "virtualDestinations": "", "plugins": "",
		},
		ignored: ignoredInBroker,
	})
	if !r.declaresTransports {
		b.TransportConnectors = defaultPorts
		r.report(Notice, e, "no transportConnectors are given, so ports 61616 and 61613 open on loopback")
	} else if len(b.TransportConnectors) == 0 && !r.errorsSince(0) {
		r.report(Warning, e, "no transportConnector opens a port, so no client can connect; add one such as tcp://127.0.0.1:61616")
	}
	b.validate(func(at place, err error) {
		line, known := r.lines[at]
		if !known {
			line = e.Line
		}
		r.problems = append(r.problems, Problem{Error, r.path, line, err.Error()})
	})
}

// add appends an item, unless reading it (from the nth problem on) met an
// error: validating half an item would only repeat that error in other words.
func add[T any](r *reader, n int, e *tree.Element, setting string, list *[]T, item T) {
	if !r.errorsSince(n) {
		r.lines[place{setting, len(*list)}] = e.Line
		*list = append(*list, item)
	}
}

// jvmHeap is the heap that ActiveMQ's start-up script gives its JVM.
const jvmHeap = 1 * GiB

func (r *reader) readSystemUsage(e *tree.Element) {
	u := &r.broker.SystemUsage
	r.read(e, scope{
		values: fields(u),
		sections: sections{
			"memoryUsage": func(e *tree.Element) { r.readUsage(e, &u.MemoryUsage) },
			"storeUsage":  func(e *tree.Element) { r.readUsage(e, &u.StoreUsage) },
			"tempUsage":   func(e *tree.Element) { r.readUsage(e, &u.TempUsage) },
		},
		wrappers: wrappers{"systemUsage": ""},
		ignored:  ignoredInUsage,
	})
}

func (r *reader) readUsage(e *tree.Element, limit *Size) {
	if e.Scalar {
		r.setValue(e, limit)
		return
	}
	r.read(e, scope{
		values: values{"limit": limit},
		sections: sections{"percentOfJvmHeap": func(e *tree.Element) {
			percent := -1
			n := len(r.problems)
			if r.setValue(e, &percent); r.errorsSince(n) {
				return
			}
			if percent < 1 || percent > 100 {
				r.report(Error, e, "percentOfJvmHeap must be from 1 to 100")
				return
			}
			*limit = jvmHeap * Size(percent) / 100 / MiB * MiB
			r.report(Notice, e, "there is no JVM, so percentOfJvmHeap is taken of ActiveMQ's usual heap of %s, giving %s; set limit to choose", jvmHeap, *limit)
		}},
		wrappers: wrappers{e.Name: ""},
		ignored:  ignoredInUsage,
	})
}
