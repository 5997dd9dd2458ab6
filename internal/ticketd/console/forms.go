package console

import (
	"net/http"
	"strings"
	"time"

	"github.com/ticketlock/ticketlock/internal/ticketd/request"
	"github.com/ticketlock/ticketlock/internal/ticketd/sale"
)

// takes returns a handler that reads its request into a T, as package request
// describes, and refuses one that has anything else.
func takes[T any](c *Console, handle func(http.ResponseWriter, *http.Request, T)) http.HandlerFunc {
	parser := request.NewParser[T]()
	return func(w http.ResponseWriter, r *http.Request) {
		var in T
		body, err := request.ReadBody(r, maxForm, nil)
		if err == nil {
			err = parser.Parse(r, body, &in)
		}
		if err != nil {
			c.renderBadRequest(w, err)
			return
		}
		handle(w, r, in)
	}
}

func (c *Console) renderBadRequest(w http.ResponseWriter, err error) {
	c.render(w, http.StatusBadRequest, "trouble", trouble{Text: "The request could not be read: " + err.Error()})
}

// A saleForm is what every form of a sale's page has. It is sent to the page's own address.
type saleForm struct {
	saleView
	Action string `form:"action" required:"true"`
}

type orderForm struct {
	saleForm
	Number string `form:"order" required:"true"`
}

type refundForm struct {
	orderForm
	Tickets []string `form:"ticket"`
}

type purchaseForm struct {
	saleForm
	Key       string     `form:"key"`
	Buyer     string     `form:"buyer" empty:"ok"`
	Class     string     `form:"class"`
	From      string     `form:"from"`
	To        string     `form:"to"`
	Quantity  *int       `form:"quantity"`
	Car       string     `form:"car"`
	SeatName  string     `form:"seat"`
	Together  string     `form:"together" enum:"on"`
	WaitUntil *time.Time `form:"wait_until"`
}

// parseForm reads the form that an action has, and returns the action's command.
// That is nil for the actions that are the console's own.
func parseForm(action string, r *http.Request, body []byte) (sale.Command, error) {
	switch action {
	case "audit", "crowd", "pause", "resume":
		_, err := parse[saleForm](r, body)
		return map[string]sale.Command{"pause": sale.Pause{}, "resume": sale.Resume{}}[action], err
	case "buy":
		return commandOf(r, body, purchaseForm.command)
	case "confirm", "cancel":
		return commandOf(r, body, orderForm.command)
	case "refund":
		return commandOf(r, body, refundForm.command)
	}
	return nil, invalid("action", "the form names no action that the console knows")
}

func parse[T any](r *http.Request, body []byte) (form T, err error) {
	err = request.NewParser[T]().Parse(r, body, &form)
	return form, err
}

func commandOf[T any](r *http.Request, body []byte, command func(T) (sale.Command, error)) (sale.Command, error) {
	form, err := parse[T](r, body)
	if err != nil {
		return nil, err
	}
	return command(form)
}

func (f orderForm) command() (sale.Command, error) {
	number, err := sale.ParseNumber(f.Number)
	if f.Action == "confirm" {
		return sale.Confirm{Order: number}, err
	}
	return sale.Cancel{Order: number}, err
}

func (f refundForm) command() (sale.Command, error) {
	if len(f.Tickets) == 0 { // which would mean all of them
		return nil, invalid("", "choose the tickets to refund")
	}
	number, err := sale.ParseNumber(f.Number)
	return sale.Refund{Order: number, Tickets: f.Tickets}, err
}

func (f purchaseForm) command() (sale.Command, error) {
	p := &sale.Purchase{
		Key: f.Key, Buyer: strings.TrimSpace(f.Buyer), Class: f.Class, From: f.From, To: f.To,
		Quantity: f.Quantity, Together: f.Together != "", WaitUntil: f.WaitUntil,
	}
	if (f.Car == "") != (f.SeatName == "") {
		return nil, invalid("seat", "a seat needs both its car and its name")
	}
	if f.SeatName != "" {
		p.Seats = []sale.Seat{{Car: f.Car, Seat: f.SeatName}}
	}
	return p, nil
}

func invalid(field, detail string) error {
	return sale.Refusal{Code: sale.Invalid, Field: field, Detail: detail}
}
