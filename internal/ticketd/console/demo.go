package console

import (
	"crypto/subtle"
	"net/http"
	"net/url"
)

// Link returns a path that signs its visitor in and opens a sale. It works only in a demo.
func (c *Console) Link(sale string) string {
	return Root + "demo/" + c.demoPass + "/" + url.PathEscape(sale)
}

type demoLink struct {
	Pass string `path:"pass"`
	Sale string `path:"sale"`
}

func (c *Console) enterDemo(w http.ResponseWriter, r *http.Request, link demoLink) {
	if subtle.ConstantTimeCompare([]byte(link.Pass), []byte(c.demoPass)) != 1 {
		c.askForKey(w, r, Root, "that link is not the one that this run of ticketd printed")
		return
	}
	c.admit(w, r, c.Keys.Keys().Admin[0], salePath(link.Sale))
}

type crowdForm struct {
	ofSale
	Key string `form:"key" required:"true"`
}

func (c *Console) sendCrowd(r *http.Request, form crowdForm) (string, error) {
	summary, err := c.Office.Summary(r.Context(), form.Sale)
	if err != nil {
		return "", err
	}
	return salePath(form.Sale), c.Demo.SendCrowd(summary, form.Key, c.audit)
}
