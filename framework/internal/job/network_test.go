package job

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestMappedPorts(t *testing.T) {
	role := &Role{
		Container: &Container{Image: "tf"}, Ports: []Port{{Name: "http"}, {}},
		Network: &Network{Name: "lab", Mappings: []Mapping{
			{ContainerPort: 9000, Name: "inner"}, {ContainerPort: 80, Name: "http", Published: true}, {Published: true},
		}},
	}
	attempt := &Attempt{Host: "gpu-1", AgentURL: "http://10.0.0.5:5051", Ports: []int{31001, 31000}}
	endpoints := role.Endpoints(attempt.Ports)
	env := map[string]string{}
	addPorts(env, endpoints)
	assert.Equal(t, map[string]string{
		"PORT0": "9000", "PORT1": "31001", "PORT2": "31000", "PORT": "31001", "PORTS": "31001,31000",
		"PORT_INNER": "9000", "PORT_HTTP": "31001", "PORT_9000": "9000", "PORT_80": "31001", "PORT_31000": "31000",
	}, env)

	assert.Empty(t, attempt.Reach(role, endpoints[0]), "the container's address is not known yet")
	attempt.ContainerIP = "172.18.0.2"
	for i, want := range []struct {
		listen int
		reach  string
	}{{9000, "172.18.0.2:9000"}, {80, "10.0.0.5:31001"}, {31000, "10.0.0.5:31000"}} {
		assert.Equal(t, want.listen, endpoints[i].Listen())
		assert.Equal(t, want.reach, attempt.Reach(role, endpoints[i]))
	}

	role.Container = nil // as under --containerizer process, where nothing is forwarded
	assert.Equal(t, "10.0.0.5:80", attempt.Reach(role, endpoints[1]))
}

func TestForeignResourceRolesAreDropped(t *testing.T) {
	for _, test := range []struct{ written, kept, foreign []string }{
		{nil, nil, nil},
		{[]string{"eng", "eng/ml", "web"}, []string{"eng", "eng/ml", "web"}, nil},
		{[]string{"en", "web", "web/shop"}, []string{"web"}, []string{"en", "web/shop"}},
		{[]string{"slave_public"}, []string{"*"}, []string{"slave_public"}},
	} {
		role := Role{ResourceRoles: test.written}
		assert.Equal(t, test.foreign, role.DropForeignRoles([]string{"eng/ml", "web"}))
		assert.Equal(t, test.kept, role.ResourceRoles)
	}
}
