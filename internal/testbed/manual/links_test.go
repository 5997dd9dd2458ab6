// Package manual_test checks that the manual's links, and the code's pointers
// into the manual, lead somewhere.
package manual_test

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

var (
	fencedCode  = regexp.MustCompile("(?ms)^```.*?^```")
	link        = regexp.MustCompile(`\]\(([^):]+)\)`) // a target with a colon is a URL
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
	pointer     = regexp.MustCompile(`\bdocs/[\w/-]+\.\w+(#[\w-]+)?`)

	// unwritten are the folders at the top that hold no source.
	unwritten = []string{".git", "bin", "data", "dist"}
)

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for _, broken := range brokenLinks(t, os.DirFS("../../..")) {
		t.Error(broken)
	}
}

func TestBrokenLinksAreFound(t *testing.T) {
	const folder = "docs" // kept apart from the names below, which are no pointers
	got := brokenLinks(t, fstest.MapFS{
		folder + "/a.md": {Data: []byte("# Li's `run`\n```\n# Code\n[x](code)\n```\n" +
			"[x](#lis-run) [x](#code) [x](../main.go) [x](b.md) [x](https://example.com)")},
		"main.go": {Data: []byte("// See " + folder + "/a.md#lis-run and " + folder + "/a.md#gone.")},
	})
	want := []string{folder + "/a.md: #code", folder + "/a.md: b.md", "main.go: " + folder + "/a.md#gone"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// brokenLinks returns "FILE: TARGET" for each target that the project lacks.
func brokenLinks(t *testing.T, project fs.FS) (broken []string) {
	t.Helper()
	err := fs.WalkDir(project, ".", func(file string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && slices.Contains(unwritten, file) {
			return fs.SkipDir
		}
		if !entry.Type().IsRegular() {
			return nil
		}
		text, err := fs.ReadFile(project, file)
		base, targets := targetsOf(file, string(text))
		for _, target := range targets {
			name, anchor, _ := strings.Cut(target, "#")
			page := file
			if name != "" {
				page = path.Join(base, name)
			}
			if !exists(project, page, anchor) {
				broken = append(broken, file+": "+target)
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return broken
}

// targetsOf returns what a file points at, and the folder to which that is relative.
func targetsOf(file, text string) (base string, targets []string) {
	if path.Ext(file) != ".md" {
		return ".", pointer.FindAllString(text, -1)
	}
	return path.Dir(file), captures(link, text)
}

// exists reports whether the file is there and, if an anchor is given, has a
// heading to which GitHub gives that anchor.
func exists(project fs.FS, file, anchor string) bool {
	if anchor == "" {
		_, err := fs.Stat(project, file)
		return err == nil
	}
	text, err := fs.ReadFile(project, file)
	return err == nil && slices.ContainsFunc(captures(heading, string(text)), func(title string) bool {
		return anchor == strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title), ""), " ", "-")
	})
}

// captures returns the pattern's first group wherever it matches outside code blocks.
func captures(pattern *regexp.Regexp, markdown string) (found []string) {
	for _, match := range pattern.FindAllStringSubmatch(fencedCode.ReplaceAllString(markdown, ""), -1) {
		found = append(found, match[1])
	}
	return found
}
