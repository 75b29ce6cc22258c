package selector

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/skeinmq/skein/proto/message"
)

type fataler interface{ Fatalf(string, ...any) }

func withProperties(t fataler, values map[string]any) *message.Message {
	properties, err := message.NewProperties(values)
	if err != nil {
		t.Fatalf("encode %v: %v", values, err)
	}
	return &message.Message{Properties: properties}
}

func mustCompile(t fataler, text string) *Selector {
	s, err := Compile(text)
	if err != nil {
		t.Fatalf("Compile: %v", err)
	}
	return s
}

// verdict tells unknown from false by also asking for the negation.
func verdict(t fataler, text string, m *message.Message) string {
	switch {
	case mustCompile(t, text).Matches(m):
		return "true"
	case mustCompile(t, "NOT ("+text+")").Matches(m):
		return "false"
	}
	return "unknown"
}

func sample(t fataler) *message.Message {
	m := withProperties(t, map[string]any{
		"b": int8(2), "h": int16(300), "i": int32(10), "l": int64(5_000_000_000), "f": float32(1.1), "d": 2.5,
		"nan": math.NaN(), "yes": true, "no": false, "s": "abc", "quote": "it's", "odd": "a%c_\n", "emoji": "🧶",
		"digits": "100", "word": "true", "csv": "a,b,c", "bytes": []byte{1}, "nothing": nil, "größe": int32(1),
		"c": message.Char('x'),
	})
	m.ID = message.ID{Producer: message.ProducerID{Connection: "ID:host", Session: 1, Value: 2}, Sequence: 3}
	m.Destination, m.ReplyTo = message.NewQueue("A"), message.NewTopic("R")
	m.Type, m.GroupID, m.GroupSequence, m.Priority, m.Timestamp, m.Persistent = "order", "g", 2, 4, 1000, true
	return m
}

var verdicts = map[string][]string{
	"true": {
		"b = 2", "h = 0x12C", "i = 012", "i = 10L", "i = 10.0", "i = 1e1", "l > 4000000000", "f = 1.1f", "d = .25E+1",
		"l < 99999999999999999999", "l > -9223372036854775808", "5 / 2 = d", "i % 3 = 1", "2 + i * 3 = 32", "(2 + b) * 3 = 12",
		"i - 4 - 3 = 3", "-b < 0", "+b = - -2", "i / 0 > l", "i BETWEEN b AND 10", "i NOT BETWEEN 11 AND 12",
		"i NOT BETWEEN 11 AND missing", "b = 2 OR i = 1 AND i = 2", "NOT i = 1 AND yes", "yes", "NOT no", "yes = TRUE", "true",
		"(i > 1) = yes", "missing OR yes", "missing IS NULL", "nothing IS NULL", "bytes IS NOT NULL", "s <> 1",
		"missing = absent", "i <> missing", "'x' <> missing",
		"s = 'abc'", "quote = 'it''s'", "emoji = '🧶'", "emoji LIKE '_'", "größe = 1", "c = 'x'", "s + i = 'abc10'",
		"s IN ('x', 'abc')", "s not in ('x')", "s LIKE 'a_c'", "s LIKE '%'", "s LIKE '%b%'", "s NOT LIKE 'b'",
		"odd LIKE 'a!%c!__' ESCAPE '!'", `odd LIKE '%\%%' ESCAPE '\'`, "i = /* ten */ 10 -- really\n",
		"JMSType = 'order'", "JMSCorrelationID IS NULL", "JMSPriority = 4", "JMSTimestamp = 1000", "JMSExpiration = 0",
		"JMSDeliveryMode = 'PERSISTENT'", "JMSMessageID = 'ID:host:1:2:3'", "JMSXGroupID = 'g' AND JMSXGroupSeq = 2",
		"JMSDestination = 'queue://A'", "JMSReplyTo = 'topic://R'", "NOT JMSRedelivered", "JMSXDeliveryCount = 1",
		"REGEX('^a.c', s)", "REGEX('^1', i)", "INLIST(SPLIT(csv, ','), 'b')", "INLIST(SPLIT(csv, ',', 2), 'b,c')",
		"INLIST(MAKELIST(1, i), 10)", "REPLACE(s, '(b)', '<$1>') = 'a<b>c'",
		ConvertStrings + "digits > 99", ConvertStrings + "digits = 100.0", ConvertStrings + "digits = '100'",
		ConvertStrings + "digits + 1 = 101", ConvertStrings + "-digits < 0", ConvertStrings + "word AND word = TRUE",
		"(" + ConvertStrings + "digits = 100) AND NOT (digits = 100)",
	},
	"false": {
		"i = '10'", "digits > 99", "f = 1.1", "nan = nan", "nan < 1", "s > 1", "s", "missing AND no", "i LIKE '10'",
		"s LIKE 'a.c'", "s LIKE 'ab'", "s LIKE 'abc_'", "s LIKE 'ab%bc'", "s = 'ABC'", "i BETWEEN 11 AND missing",
		"bytes = bytes", "missing <> absent", "i = missing", "REGEX('a', missing)", ConvertStrings + "s > 1",
	},
	"unknown": {
		"missing", "S = 'abc'", "missing = i", "i < missing", "missing <= absent", "missing <> 1", "missing > 1", "missing + 1 > 0", "s * 2 = 4", "-yes < 0",
		"missing OR no", "missing AND yes", "missing IN ('a')", "i IN ('10')", "missing NOT LIKE 'a'",
		"missing NOT BETWEEN 1 AND 2", "NULL",
	},
}

func TestVerdicts(t *testing.T) {
	m := sample(t)
	for want, selectors := range verdicts {
		for _, text := range selectors {
			if got := verdict(t, text, m); got != want {
				t.Errorf("%s is %s, want %s", text, got, want)
			}
		}
	}
}

var refusals = map[string]string{
	"n >":                     "position 4: expected a name",
	"n = 'open":               "no closing quote",
	"(n = 1":                  `expected ")"`,
	"n BETWEEN 1":             `expected "AND"`,
	"n IN ()":                 "expected a quoted string",
	"n IN (1)":                "expected a quoted string",
	"n = 1 2":                 "expected an operator",
	"n != 1":                  `"not equal" is <>`,
	"n = NULL":                "write IS NULL",
	"n > 'a'":                 "only numbers have an order",
	"n + 1":                   "not a condition",
	"1 AND n":                 "not a condition",
	"n NOT 1":                 "BETWEEN, LIKE or IN",
	"n IS 1":                  `expected "NULL"`,
	"n = 09":                  "octal",
	"n = 1e999":               "double",
	"n /* open":               "no closing */",
	"n LIKE 'a' ESCAPE 'ab'":  "exactly one character",
	"XPATH '//a'":             "never reads a body",
	"SIZE(n) > 1":             "there is no function",
	"REGEX('(', n)":           "RE2",
	"REGEX(p, n)":             "must be a quoted string",
	"INLIST(n, 1)":            "SPLIT or MAKELIST",
	"REGEX('a', MAKELIST(1))": "only INLIST",
}

func TestRefusalsNameTheCause(t *testing.T) {
	for text, want := range refusals {
		if _, err := Compile(text); !errors.Is(err, ErrInvalid) || !strings.Contains(err.Error(), want) {
			t.Errorf("Compile(%q) = %v, want ErrInvalid with %q", text, err, want)
		}
	}
}

func TestLimits(t *testing.T) {
	const n = MaxDepth + 1
	for _, tc := range []struct{ text, want string }{
		{strings.Repeat("(", n) + "a" + strings.Repeat(")", n), "levels deep"},
		{strings.Repeat("(", 100_000), "levels deep"},
		{strings.Repeat("NOT ", n) + "a", "levels deep"},
		{strings.Repeat("- ", n) + "a > 0", "levels deep"},
		{strings.Repeat("a + ", n) + "a > 0", "levels deep"},
		{strings.Repeat("MAKELIST(", n), "levels deep"},
		{"a = '" + strings.Repeat("x", MaxLength) + "'", "bytes long"},
	} {
		if _, err := Compile(tc.text); err == nil || !strings.Contains(err.Error(), tc.want) || len(err.Error()) > 400 {
			t.Errorf("Compile(%.20q...) = %.500v, want a short error with %q", tc.text, err, tc.want)
		}
	}
	if wide := strings.Repeat("(i = 1) OR ", 5000) + "i = 10"; !mustCompile(t, wide).Matches(sample(t)) {
		t.Error("a chain of 5,000 ORs does not match by its last term")
	}
}

func TestBlankMatchesEverything(t *testing.T) {
	for _, text := range []string{"", " \n", ConvertStrings} {
		if s := mustCompile(t, text); s != nil || !s.Matches(&message.Message{}) {
			t.Errorf("Compile(%q) = %v, want the nil selector", text, s)
		}
	}
}

const typical = "JMSType = 'order' AND i * 2 BETWEEN 5 AND 50 AND s IN ('x', 'abc') AND quote LIKE 'i%_s'"

func TestEvaluationDoesNotAllocate(t *testing.T) {
	m := sample(t)
	for _, text := range []string{typical, ConvertStrings + "s > 1 OR digits > 99"} {
		s, matched := mustCompile(t, text), false
		if n := testing.AllocsPerRun(100, func() { matched = s.Matches(m) }); n != 0 || !matched {
			t.Errorf("%s: matched = %v with %v allocations, want true with 0", text, matched, n)
		}
	}
}

func BenchmarkMatches(b *testing.B) {
	m := withProperties(b, map[string]any{"i": int32(10), "s": "abc", "quote": "it's"})
	m.Type = "order"
	for name, text := range map[string]string{"equality": "i = 10", "typical": typical} {
		s := mustCompile(b, text)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if !s.Matches(m) {
					b.Fatal("no match")
				}
			}
		})
	}
}

func FuzzCompile(f *testing.F) {
	m := sample(f)
	for _, selectors := range verdicts {
		for _, text := range selectors {
			f.Add(text, []byte(m.Properties))
		}
	}
	for text := range refusals {
		f.Add(text, []byte{0, 0, 0, 1, 0})
	}
	f.Fuzz(func(t *testing.T, text string, properties []byte) {
		s, err := Compile(text)
		if err != nil {
			if !errors.Is(err, ErrInvalid) {
				t.Fatalf("the error %v does not wrap ErrInvalid", err)
			}
			return
		}
		m := &message.Message{Properties: properties}
		matched := s.Matches(m)
		if negation, err := Compile("NOT (" + text + ")"); err == nil && matched && negation.Matches(m) {
			t.Fatalf("%q and its negation both match", text)
		}
	})
}
