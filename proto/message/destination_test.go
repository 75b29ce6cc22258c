package message

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestMembers(t *testing.T) {
	for text, want := range map[string][]Destination{
		"A":                        {NewQueue("A")},
		"topic://A":                {NewTopic("A")},
		"A, B,A":                   {NewQueue("A"), NewQueue("B")},
		"A,topic://B":              {NewQueue("A"), NewTopic("B")},
		"topic://A,B,queue://C":    {NewTopic("A"), NewTopic("B"), NewQueue("C")},
		"temp-queue://ID:host-1:1": {{TempQueue, "ID:host-1:1"}},
		"":                         nil,
		"queue://":                 nil,
		"qeue://A":                 nil,
		"A,,B":                     nil,
	} {
		var got []Destination
		d, err := ParseDestination(text, Queue)
		if err == nil {
			got, err = d.Members()
		}
		if !slices.Equal(got, want) || errors.Is(err, ErrInvalidDestination) != (want == nil) {
			t.Errorf("%q gives %v, %v; want %v", text, got, err, want)
		}
	}
}

func TestMatchAndOverlap(t *testing.T) {
	for _, tc := range []struct {
		pattern, name  string
		match, overlap bool
	}{
		{"A.B", "A.B", true, true},
		{"A.B", "A", false, false},
		{"A", "A.B", false, false},
		{"A.*", "A.B", true, true},
		{"A.*", "A", false, false},
		{"A.*", "A.B.C", false, false},
		{"A*", "AB", false, false},
		{"A.>", "A", true, true},
		{"A.>", "A.B.C", true, true},
		{"A.>", "AB", false, false},
		{"A..>", "A.B", true, true},
		{">", "A.>", true, true},
		{"A.*", "A.>", false, true},
		{"A.B", "A.*", false, true},
		{"*.B", "A.*", false, true},
		{"*.B", "*.C", false, false},
	} {
		if got := Match(tc.pattern, tc.name); got != tc.match {
			t.Errorf("Match(%q, %q) = %v", tc.pattern, tc.name, got)
		}
		if Overlap(tc.pattern, tc.name) != tc.overlap || Overlap(tc.name, tc.pattern) != tc.overlap {
			t.Errorf("Overlap of %q and %q is not %v both ways", tc.pattern, tc.name, tc.overlap)
		}
	}
}

func TestIndexAgreesWithMatch(t *testing.T) {
	names := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"A", "B", "*", ">", ""}), 1, 4),
		func(parts []string) string { return strings.Join(parts, ".") })
	rapid.Check(t, func(t *rapid.T) {
		var index Index[int]
		patterns := rapid.SliceOfN(names, 0, 20).Draw(t, "patterns")
		for i, pattern := range patterns {
			index.Add(NewTopic(pattern), i)
		}
		name := names.Draw(t, "name")
		var want []int
		for i, pattern := range patterns {
			if rapid.Bool().Draw(t, "remove") {
				if !index.Remove(NewTopic(pattern), i) {
					t.Fatalf("%q was not there to remove", pattern)
				}
			} else if Match(pattern, name) {
				want = append(want, i)
			}
		}
		got := index.Match(NewTopic(name), nil)
		if slices.Sort(got); !slices.Equal(got, want) || len(index.Match(NewQueue(name), nil)) > 0 {
			t.Fatalf("%q matches %v, want %v", name, got, want)
		}
		for i, pattern := range patterns {
			index.Remove(NewTopic(pattern), i)
		}
		if root := index.roots[Topic]; index.Len() != 0 || (root != nil && len(root.children) > 0) {
			t.Fatal("an emptied index keeps nodes")
		}
	})
}

func BenchmarkIndexMatch(b *testing.B) {
	for _, patterns := range []int{100, 10_000} {
		b.Run(fmt.Sprint(patterns), func(b *testing.B) {
			var index Index[int]
			for i := range patterns {
				index.Add(NewTopic(fmt.Sprintf("PRICES.%d.*.>", i)), i)
			}
			var out []int
			b.ReportAllocs()
			for b.Loop() {
				if out = index.Match(NewTopic("PRICES.17.EUR.BID"), out[:0]); len(out) != 1 {
					b.Fatal(out)
				}
			}
		})
	}
}
