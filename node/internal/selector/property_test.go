package selector

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// Truth values, ordered so that AND is min, OR is max and NOT is negation.
const no, unknown, yes = -1, 0, 1

// drawCondition returns a random condition and its truth in the given properties.
func drawCondition(t *rapid.T, properties map[string]any, depth int) (string, int) {
	if shape := rapid.IntRange(0, 3).Draw(t, "shape"); depth > 0 && shape > 0 {
		left, l := drawCondition(t, properties, depth-1)
		if shape == 1 {
			return "NOT " + left, -l
		}
		right, r := drawCondition(t, properties, depth-1)
		if shape == 2 {
			return "(" + left + " AND " + right + ")", min(l, r)
		}
		return "(" + left + " OR " + right + ")", max(l, r)
	}
	name := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "name")
	n, present := properties[name].(int)
	x, y := rapid.IntRange(-3, 3).Draw(t, "x"), rapid.IntRange(-3, 3).Draw(t, "y")
	leaf := rapid.SampledFrom([]struct {
		text  string
		holds bool
	}{
		{fmt.Sprintf("= %d", x), n == x},
		{fmt.Sprintf("<> %d", x), n != x},
		{fmt.Sprintf("< %d.5", y*y), n <= y*y},
		{fmt.Sprintf("* %d + 1 >= %d", x, y), n*x+1 >= y},
		{fmt.Sprintf("- %d - %d <= 0", x, y), n-x-y <= 0},
		{fmt.Sprintf("BETWEEN %d AND %d", x, y), x <= n && n <= y},
		{fmt.Sprintf("NOT BETWEEN %d AND %d", x, y), n < x || n > y},
	}).Draw(t, "leaf")
	switch {
	case !present:
		return name + " " + leaf.text, unknown
	case leaf.holds:
		return name + " " + leaf.text, yes
	}
	return name + " " + leaf.text, no
}

func TestAgreesWithThreeValuedLogic(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		properties := rapid.MapOf(rapid.SampledFrom([]string{"a", "b", "c"}), rapid.IntRange(-3, 3).AsAny()).Draw(t, "properties")
		text, truth := drawCondition(t, properties, 4)
		want := map[int]string{no: "false", unknown: "unknown", yes: "true"}[truth]
		if got := verdict(t, text, withProperties(t, properties)); got != want {
			t.Fatalf("%s is %s, want %s", text, got, want)
		}
	})
}

func TestLikeAgreesWithARegularExpression(t *testing.T) {
	pieces := map[string]string{"a": "a", "é": "é", "%": ".*", "_": ".", "!%": "%", "!!": "!"}
	rapid.Check(t, func(t *rapid.T) {
		var pattern, expression strings.Builder
		for _, piece := range rapid.SliceOfN(rapid.SampledFrom([]string{"a", "é", "%", "_", "!%", "!!"}), 0, 6).Draw(t, "pattern") {
			pattern.WriteString(piece)
			expression.WriteString(pieces[piece])
		}
		s := mustCompile(t, "s LIKE '"+pattern.String()+"' ESCAPE '!'")
		re := regexp.MustCompile("^" + expression.String() + "$")
		for _, text := range rapid.SliceOfN(rapid.StringOfN(rapid.SampledFrom([]rune("aaé%!")), 0, 6, -1), 20, 20).Draw(t, "texts") {
			if got, want := s.Matches(withProperties(t, map[string]any{"s": text})), re.MatchString(text); got != want {
				t.Fatalf("%q LIKE %q = %v, want %v", text, pattern.String(), got, want)
			}
		}
	})
}
