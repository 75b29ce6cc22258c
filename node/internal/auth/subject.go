package auth

import (
	"cmp"
	"crypto/x509"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// subject gives a user's name to the certificates that it matches.
type subject struct {
	user       string
	attributes []string       // sorted "TYPE=value"
	pattern    *regexp.Regexp // in their place, for a subject written /like this/
}

// attributeNames are as keytool prints them.
var attributeNames = map[string]string{
	"2.5.4.3": "CN", "2.5.4.5": "SERIALNUMBER", "2.5.4.6": "C", "2.5.4.7": "L", "2.5.4.8": "ST", "2.5.4.9": "STREET",
	"2.5.4.10": "O", "2.5.4.11": "OU", "1.2.840.113549.1.9.1": "EMAILADDRESS",
	"0.9.2342.19200300.100.1.1": "UID", "0.9.2342.19200300.100.1.25": "DC",
}

var subjectAttribute = regexp.MustCompile(`^\s*([\w.]+)\s*=\s*(?:"([^"]*)"\s*|([^,"]*))(?:,|$)`)

func parseSubject(user, text string) (subject, error) {
	s := subject{user: user}
	text = strings.TrimSpace(text)
	if len(text) > 2 && text[0] == '/' && text[len(text)-1] == '/' {
		var err error
		if s.pattern, err = regexp.Compile(`^(?:` + text[1:len(text)-1] + `)$`); err != nil {
			return s, fmt.Errorf("the subject of user %q: %w", user, err)
		}
		return s, nil
	}
	for first := true; first || text != ""; first = false {
		m := subjectAttribute.FindStringSubmatch(text)
		if m == nil {
			return s, fmt.Errorf(`the subject of user %q is not a distinguished name; write it as CN=shop, O="Example, Inc."`, user)
		}
		s.attributes = append(s.attributes, strings.ToUpper(m[1])+"="+m[2]+strings.TrimSpace(m[3]))
		text = text[len(m[0]):]
	}
	slices.Sort(s.attributes)
	return s, nil
}

// userOf prefers a subject that is written out to a pattern. The order of a
// subject's attributes plays no part, since openssl and keytool disagree on it.
func userOf(subjects []subject, certificate *x509.Certificate) (string, bool) {
	var attributes, printed []string
	for _, a := range slices.Backward(certificate.Subject.Names) {
		name, value := cmp.Or(attributeNames[a.Type.String()], "OID."+a.Type.String()), fmt.Sprint(a.Value)
		attributes = append(attributes, name+"="+value)
		if strings.ContainsAny(value, `,="`) { // so that no value passes for several attributes
			value = fmt.Sprintf("%q", value)
		}
		printed = append(printed, name+"="+value)
	}
	slices.Sort(attributes)
	for _, s := range subjects {
		if s.pattern == nil && slices.Equal(s.attributes, attributes) {
			return s.user, true
		}
	}
	for _, s := range subjects {
		if s.pattern != nil && s.pattern.MatchString(strings.Join(printed, ", ")) {
			return s.user, true
		}
	}
	return "", false
}
