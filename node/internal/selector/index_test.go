package selector

import (
	"fmt"
	"slices"
	"testing"
)

func TestTheIndexOffersEveryMatchOnce(t *testing.T) {
	selectors := []*Selector{nil}
	for _, prefix := range []string{"", ConvertStrings} {
		for _, test := range []string{
			"p = 1", "1.0 = p", "p = 0", "p = '1'", "p = 'true'", "p = TRUE", "p IN ('1', 'x')", "p NOT IN ('x')", "p <> 1", "p >= 1", "p",
		} {
			for _, form := range []string{"%s", "NOT (%s)", "q > 0 AND %s", "%s OR q = 1"} {
				selectors = append(selectors, mustCompile(t, prefix+fmt.Sprintf(form, test)))
			}
		}
	}
	var index Index[*Selector]
	for _, s := range selectors {
		index.Add(s, s)
	}
	for _, p := range []any{nil, 0, 1, int8(1), 1.0, float32(1), "1", "1.0", "-0.0", "x", "true", true, []byte{1}} {
		m := withProperties(t, map[string]any{"p": p, "q": 1})
		offered := map[*Selector]int{}
		for _, s := range index.Candidates(m, nil) {
			offered[s]++
		}
		for _, s := range selectors {
			if offered[s] > 1 || s.Matches(m) && offered[s] == 0 {
				t.Errorf("with p = %#v, %q is offered %d times", p, s, offered[s])
			}
		}
	}
}

func TestTheIndexLeavesOutOtherValues(t *testing.T) {
	var index Index[int]
	for i := range 1000 {
		index.Add(mustCompile(t, fmt.Sprintf("q > 0 AND p = %d", i)), i)
	}
	if got := index.Candidates(withProperties(t, map[string]any{"p": 7}), nil); !slices.Equal(got, []int{7}) {
		t.Errorf("the candidates are %v, want only 7", got)
	}
}
