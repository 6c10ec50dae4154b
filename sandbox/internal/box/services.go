package box

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/pipeproof/pipeproof/sandbox"
)

const (
	// HealthTimeout is the longest that a sandbox waits for its services.
	HealthTimeout = 5 * time.Minute

	maxServices = 8
	maxPort     = 65535
)

// TimeToGetHealthy is how long a health check may go on failing, with Docker's defaults for what it does not set.
func TimeToGetHealthy(health sandbox.Health) time.Duration {
	const dockerInterval, dockerRetries = 30 * time.Second, 3
	return health.StartPeriod + cmp.Or(health.Interval, dockerInterval)*time.Duration(cmp.Or(health.Retries, dockerRetries))
}

func isHostName(name string) bool {
	const maxLength, allowed = 63, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
	startsWell := name != "" && name[0] != '.' && name[0] != '-'
	return startsWell && len(name) <= maxLength && strings.Trim(name, allowed) == ""
}

func checkServices(services []sandbox.Service) error {
	if len(services) > maxServices {
		return fmt.Errorf("%w: more than %d services", sandbox.ErrUnsupported, maxServices)
	}
	users := map[int]string{}
	for _, service := range services {
		if !isHostName(service.Name) {
			return fmt.Errorf("the name of the service %q is not a host name", service.Name)
		}
		if service.Image == "" && len(service.Entrypoint) == 0 {
			return fmt.Errorf("the service %s needs an image or an entrypoint", service.Name)
		}
		for _, port := range service.Ports {
			if port.Service < 1 || port.Local < 0 || max(port.Service, port.Local) > maxPort {
				return fmt.Errorf("the service %s has a port outside 1 to %d", service.Name, maxPort)
			}
			for _, number := range []int{port.Service, cmp.Or(port.Local, port.Service)} {
				if other := cmp.Or(users[number], service.Name); other != service.Name {
					return fmt.Errorf("%w: the services %s and %s both use port %d", sandbox.ErrUnsupported, other, service.Name, number)
				}
				users[number] = service.Name
			}
		}
	}
	return nil
}

// ForwardedPorts maps each port of localhost that is not a service's own to the one that serves it.
func ForwardedPorts(services []sandbox.Service) map[int]int {
	forward := map[int]int{}
	for _, service := range services {
		for _, port := range service.Ports {
			if port.Local != 0 && port.Local != port.Service {
				forward[port.Local] = port.Service
			}
		}
	}
	return forward
}
