package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tfmesos/tfmesos/framework/client"
)

// publishedApps holds Marathon files that other people wrote. It lies beside the repository, and most checkouts lack it.
const publishedApps = "../../shared/data/marathon"

// standInImage makes an image in which the web server is the CMD, and has the names that the published files call.
func standInImage(t *testing.T) string {
	name := imageName("stand-in")
	out, err := exec.Command("bash", "-euc", `
		base=$(docker create --network host "$1" sh -c 'mkdir -p /usr/sbin /usr/share/nginx/html; ln -s /server /bin/nginx; ln -s /server /usr/sbin/apache2ctl')
		trap 'docker rm "$base"' EXIT
		docker cp "$3" "$base:/server"
		docker start --attach "$base"
		docker commit --change 'CMD ["/server"]' "$base" "$2"
	`, "-", plainImage, name, webServer(t)).CombinedOutput()
	require.NoError(t, err, "%s", out)
	t.Cleanup(func() { dockerSays(t, "rmi", "--force", name) })
	return name
}

var (
	imageField = regexp.MustCompile(`("image"\s*:\s*)"[^"]*"`)
	forcedPull = regexp.MustCompile(`("forcePullImage"\s*:\s*)true`)
)

// Each file runs as it was written, but for its image, which is a local one and so cannot be pulled.
func TestPublishedMarathonApps(t *testing.T) {
	t.Run(onMesos, func(t *testing.T) {
		mesosProgram(t, "mesos-agent")
		if _, err := os.Stat(publishedApps); err != nil {
			t.Skip("no published files in " + publishedApps)
		}
		_, hostIP := dockerNetwork(t)
		if !hasDefaultBridge() {
			t.Skip("the Docker engine has no default bridge")
		}
		image, c := standInImage(t), newMesosCluster(t)
		c.mesos.next.ip = hostIP
		gpus := c.simulate("localhost", 1)
		c.mesos.startAgent("localhost", []string{
			"--containerizers=docker,mesos", "--attributes=" + gpus.Attributes,
			"--resources=cpus:8;mem:8192;disk:1000;ports:[8085-8085,21000-21099];" + gpus.Resources +
				";cpus(slave_public):2;mem(slave_public):1024;ports(slave_public):[80-80,22000-22009]",
		})
		s := c.serve("--role", "slave_public")

		for _, sample := range []struct {
			file     string
			running  int
			answers  bool // on its first port
			hostPort int
			checked  bool
			sicken   bool
		}{
			{file: "02-gpu-cuda-image", running: 1},
			{file: "09-universe-server", running: 1, answers: true, hostPort: 8085, checked: true},
			{file: "11-simple", running: 2},
			{file: "23-sleep-group", running: 1},
			{file: "24-ucr-bridge", running: 4, answers: true},
			{file: "26-docker-user-network", running: 4, answers: true},
			{file: "27-nginx-1-5", running: 5, answers: true, checked: true},
			{file: "29-go-client-1-5", running: 2, answers: true, checked: true, sicken: true},
			{file: "30-go-client-1-4", running: 2, answers: true, checked: true, sicken: true},
			{file: "32-unmet-constraint", running: 1},
			{file: "38-k8s-proxy", running: 1},
			{file: "40-tomcat", running: 1, answers: true, hostPort: 80, checked: true},
			{file: "43-docs-nginx", running: 1, answers: true},
			{file: "45-acs-e2e", running: 1, answers: true, hostPort: 22009, checked: true},
			{file: "55-eremetic", running: 1, answers: true},
		} {
			text := imageField.ReplaceAllString(read(t, publishedApps, sample.file+".json"), `$1"`+image+`"`)
			file := filepath.Join(c.dir, sample.file+".json")
			require.NoError(t, os.WriteFile(file, []byte(forcedPull.ReplaceAllString(text, "${1}false")), 0o644))

			for _, job := range s.run("submit", "--output", "json", file).expect(0).jobs() {
				var up []client.Task
				s.awaitJob(job.ID, "of "+sample.file+" to be up", func(job client.Job) bool {
					up = slices.DeleteFunc(slices.Clone(job.Tasks), func(task client.Task) bool {
						return task.State != client.TaskRunning || sample.checked && (task.Healthy == nil || !*task.Healthy)
					})
					return len(up) == sample.running
				})
				for _, task := range up {
					assert.Equal(t, 1, task.Number, sample.file)
					if sample.answers {
						assert.NotZero(t, task.Endpoints[0].ContainerPort, sample.file)
						await(t, sample.file+" to answer", func() bool { return fetchPage(task.Endpoints[0].Address, "/") == task.ID })
					}
				}
				if sample.hostPort != 0 {
					assert.Equal(t, sample.hostPort, up[0].Ports[0], sample.file)
				}
				if sample.sicken {
					assertReplacedWhenSick(t, s, job.ID, up[0])
				}
				t.Logf("%s:\n%s", sample.file, &s.run("status", job.ID).expect(0).stdout)
				s.run("kill", job.ID).expect(0)
			}
		}
	})
}
