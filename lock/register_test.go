package lock_test

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/ticketlock/ticketlock/lock"
	"github.com/ticketlock/ticketlock/lock/driver"
	"github.com/ticketlock/ticketlock/lock/memory"
)

func TestARegisterKeepsWhatWasSetLast(t *testing.T) {
	ctx := t.Context()
	client, err := lock.New(ctx, memory.New(), lock.WithTTL(time.Hour))
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	register := client.Register("mark")
	want := func(err error, data []byte) {
		t.Helper()
		if got, getErr := register.Get(ctx); err != nil || getErr != nil || !bytes.Equal(got, data) {
			t.Fatalf("the register holds %.20q (%v, %v), want %.20q", got, err, getErr, data)
		}
	}
	largest := bytes.Repeat([]byte{0xff}, lock.MaxRegister)
	want(nil, nil)
	want(register.Set(ctx, []byte("first")), []byte("first"))
	want(register.Set(ctx, largest), largest)
	if err := register.Set(ctx, make([]byte, driver.MaxValue)); !errors.Is(err, lock.ErrInvalid) {
		t.Errorf("setting too much gave %v", err)
	}
	if err := client.Event("mark").Set(ctx); !errors.Is(err, lock.ErrInvalid) {
		t.Errorf("an event of the same name gave %v", err)
	}
	want(nil, largest)
	want(register.Delete(ctx), nil)
}
