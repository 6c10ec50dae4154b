package fakehub

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"
)

// delivery is one try at sending a webhook. Its status is 0 if nothing answered.
type delivery struct {
	id          int64
	event, guid string
	payload     []byte
	time        time.Time
	status      int
}

func (h *Hub) remember(try *delivery) {
	h.mu.Lock()
	defer h.mu.Unlock()
	try.id = int64(len(h.deliveries) + 1)
	h.deliveries = append(h.deliveries, try)
}

func (h *Hub) listDeliveries(c *call) reply {
	newestFirst := slices.Clone(h.deliveries)
	slices.Reverse(newestFirst)
	// This list is paged by a cursor, which here is an ID.
	if cursor, err := strconv.Atoi(c.URL.Query().Get("cursor")); err == nil {
		newestFirst = newestFirst[min(max(0, len(newestFirst)-cursor), len(newestFirst)):]
	}
	defer func() {
		if c.header.Get("Link") != "" {
			size, _ := strconv.Atoi(c.URL.Query().Get("per_page"))
			next := len(newestFirst) - min(cmp.Or(size, defaultPageSize), maxPageSize)
			c.header.Set("Link", fmt.Sprintf(`<http://%s%s?cursor=%d>; rel="next"`, c.Host, c.URL.Path, next))
		}
	}()
	return reply{http.StatusOK, page(c, newestFirst, func(d *delivery) object {
		return with(each("action installation_id repository_id", nil), object{
			"id": d.id, "guid": d.guid, "event": d.event, "delivered_at": stamp(d.time), "duration": 0,
			"redelivery": find(h.deliveries, func(first *delivery) bool { return first.guid == d.guid }) != d,
			"status":     cmp.Or(http.StatusText(d.status), "failed to connect to host"), "status_code": d.status,
		})
	})}
}

func (h *Hub) redeliver(c *call) reply {
	earlier := find(h.deliveries, func(d *delivery) bool { return d.id == c.number("delivery_id") })
	if earlier == nil {
		return notFound()
	}
	go func() { _ = h.Deliver(context.Background(), earlier.event, earlier.guid, earlier.payload) }() // the list shows how it went
	return reply{http.StatusAccepted, object{}}
}

func (h *Hub) changeHook(c *call) reply {
	var request struct{ URL string }
	if !c.decode(&request) {
		return badJSON()
	}
	h.webhookURL = request.URL
	return reply{http.StatusOK, object{"url": request.URL, "content_type": "json"}}
}

// Deliveries lists the GUID of each try at sending a webhook.
func (h *Hub) Deliveries() (guids []string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, try := range h.deliveries {
		guids = append(guids, try.guid)
	}
	return guids
}
