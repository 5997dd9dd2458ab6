package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster/clustertest"
)

// guideCommands returns the commands under a heading of the guide, and lets a shell find ticketd.
func guideCommands(t *testing.T, heading string) (script string) {
	clustertest.Find(t, "curl", "curl")
	t.Setenv("PATH", filepath.Dir(clustertest.Build(t, "cmd/ticketd"))+string(os.PathListSeparator)+os.Getenv("PATH"))
	t.Setenv("no_proxy", "127.0.0.1")
	guide, err := os.ReadFile("../../docs/selling.md")
	clustertest.Check(t, err)
	_, section, _ := strings.Cut(string(guide), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(section, -1) {
		script += block[1]
	}
	return script
}

// Each comment in the story's commands is text that the command above it prints.
func TestTheTravellersStoryRunsAsTheGuideTellsIt(t *testing.T) {
	script := guideCommands(t, "A traveller's story")
	const separator = "\n-----\n"
	comments := regexp.MustCompile(`(?m)(^# .*\n)+`)
	inEmptyDirectory(t)
	serveHere(t)
	output, err := exec.CommandContext(t.Context(), "bash", "-euc", comments.ReplaceAllString(script, "printf '"+separator+"'\n")).CombinedOutput()
	printed, promised := strings.Split(string(output), separator), comments.FindAllString(script, -1)
	if err != nil || len(promised) < 10 {
		t.Fatalf("%v, with %d comments, after\n%s", err, len(promised), output)
	}
	for i, lines := range promised {
		for line := range strings.Lines(lines) {
			if want := strings.TrimSpace(line[1:]); !strings.Contains(printed[i], want) {
				t.Errorf("the guide promises %s, but the commands printed\n%s", want, printed[i])
			}
		}
	}
}

func TestTicketsAreHandledFromTheCommandLine(t *testing.T) {
	inEmptyDirectory(t)
	serveHere(t)
	writeFile(t, "gig.yaml", "classes: [{name: stalls, cars: [{name: A/1, seats: 3}]}]")
	wantOutput(t, 0, "created", "sale", "apply", "gig.yaml")
	first, second := hold(t, "gig", "").Number, hold(t, "gig", "").Number
	wantOutput(t, 0, second+"  confirmed", "order", "confirm-all", first, second)
	wantOutput(t, 1, "--sale is empty", "order", "exchange", first, "--sale", "")
	wantOutput(t, 1, "is not a car and a seat", "order", "exchange", first, "--seat", "")
	wantOutput(t, 0, "A/1 3", "order", "exchange", first, "--seat", "A/1/3")
	wantOutput(t, 0, "-1  exchanged", "order", "show", first)
	wantOutput(t, 1, "passenger: is empty", "order", "ls", "gig", "--passenger", "")
	wantOutput(t, 0, "used 2", "order", "check-in", second+"-1")
	wantOutput(t, 1, "was used at", "order", "check-in", second+"-1")
	wantOutput(t, 0, "Tickets with no other seat: 2", "sale", "withdraw", "gig", "--car", "A/1")
	wantOutput(t, 0, `"available": 1`, "sale", "unblock", "gig", "--seat", "A/1/1", "--json")
	wantOutput(t, 1, "reason: must not be empty", "sale", "cancel", "gig")
}
