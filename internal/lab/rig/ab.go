package rig

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"time"

	"github.com/ticketlock/ticketlock/internal/testbed/cluster"
)

// At verbosity 2, ab prints this and then the first read of each response,
// which behind nginx is all of it.
const answerMark = "LOG: header received:\n"

// A Rush is a crowd of buyers, played by ApacheBench, who each want one ticket.
type Rush struct {
	URL       string // of the service
	Sale      string
	Requests  int
	Buyers    int           // requests in flight at once
	KeepAlive bool          // a buyer keeps its connection
	Limit     time.Duration // in whole seconds; then buyers still waiting go uncounted. Zero is none.
}

// An Outcome is what came of a [Rush].
type Outcome struct {
	Tally
	Answers int
	Selling time.Duration // from the start to the last ticket
	Elapsed time.Duration
	P99     time.Duration // of the answers that came; zero with fewer than two
}

// FindAB returns the path of ApacheBench.
func FindAB() (string, error) { return cluster.Find("ab", "apache2-utils") }

// Run blocks until every request is answered or the limit has passed.
func (r Rush) Run(ctx context.Context) (*Outcome, error) {
	ab, err := FindAB()
	if err != nil {
		return nil, err
	}
	body, err := tempFile(OneTicket)
	if err != nil {
		return nil, err
	}
	defer os.Remove(body)

	// ab looks at its own limit only when something happens.
	run, stop := context.WithCancel(ctx)
	defer stop()
	if r.Limit > 0 {
		defer time.AfterFunc(r.Limit+time.Second, stop).Stop()
	}
	cmd := exec.CommandContext(run, ab, r.args(body)...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // it then prints its summary
	cmd.WaitDelay = 10 * time.Second
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	outcome, err := readAnswers(output)
	if err != nil {
		stop()
		_, _ = io.Copy(io.Discard, output)
	}
	if exit := cmd.Wait(); exit != nil && run.Err() == nil {
		return nil, fmt.Errorf("ab: %w: %s", exit, &complaints)
	}
	return outcome, errors.Join(err, ctx.Err())
}

func (r Rush) args(bodyFile string) []string {
	args := []string{"-q", "-l", "-v", "2", "-s", "120", "-T", "application/json", "-p", bodyFile, "-H", "Authorization: Bearer " + ShopKey}
	if r.KeepAlive {
		args = append(args, "-k")
	}
	if r.Limit > 0 {
		args = append(args, "-t", strconv.Itoa(int(r.Limit.Seconds()))) // before -n, which it would override
	}
	return append(args, "-n", strconv.Itoa(r.Requests), "-c", strconv.Itoa(r.Buyers), r.URL+OrdersPath(r.Sale))
}

// readAnswers counts the answers in ab's output as they come.
func readAnswers(output io.Reader) (*Outcome, error) {
	start, o := time.Now(), new(Outcome)
	var last []byte
	records := bufio.NewScanner(output)
	records.Split(splitAtMark)
	for records.Scan() {
		last = append(last[:0], records.Bytes()...)
		if !bytes.HasPrefix(last, []byte("HTTP/")) {
			continue // the banner
		}
		before := o.Tickets
		answer, err := parseAnswer(last)
		if err == nil {
			err = o.Add(answer)
		}
		if err != nil {
			return nil, fmt.Errorf("read ab's output: %w", err)
		}
		if o.Answers++; o.Tickets > before {
			o.Selling = time.Since(start)
		}
	}
	o.Elapsed = time.Since(start)
	if m := regexp.MustCompile(`(?m)^ +99% +(\d+)$`).FindSubmatch(last); m != nil {
		o.P99, _ = time.ParseDuration(string(m[1]) + "ms")
	}
	return o, records.Err()
}

func splitAtMark(data []byte, atEOF bool) (advance int, record []byte, err error) {
	if i := bytes.Index(data, []byte(answerMark)); i >= 0 {
		return i + len(answerMark), data[:i], nil
	}
	if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}

// parseAnswer reads a response that ab's own remarks may follow.
func parseAnswer(record []byte) (Answer, error) {
	response, err := http.ReadResponse(bufio.NewReader(bytes.NewReader(record)), nil)
	if err != nil {
		return Answer{}, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return Answer{}, fmt.Errorf("%w in %q", err, record)
	}
	if response.ContentLength < 0 {
		body, _, _ = bytes.Cut(body, []byte("\n"))
	}
	return Answer{Status: response.StatusCode, Header: response.Header, Body: body}, nil
}

func tempFile(text string) (string, error) {
	file, err := os.CreateTemp("", "ticketlab-")
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(text)
	return file.Name(), errors.Join(err, file.Close())
}
