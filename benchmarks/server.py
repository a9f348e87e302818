"""1,000 requests from 16 clients, some leaving early: python -m benchmarks.server MODEL"""

import subprocess
import sys
import time

import openai
import psutil

from tests.support.crowd import Crowd


def main(model):
    command = [sys.executable, "-m", "rushlight", "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().strip()
            crowd = Crowd(openai.OpenAI(base_url=url, api_key="none", max_retries=0), model)
            print(f"{len(set(crowd.alone))} different replies to tell apart")
            began = time.perf_counter()
            for part in range(1, 6):
                ways = crowd.send(200, seed=part)
                memory = psutil.Process(server.pid).memory_info().rss / 1e6
                seconds = time.perf_counter() - began
                print(f"{200 * part} requests, {seconds:.0f} s, {memory:.1f} MB, {dict(ways)}")
        finally:
            server.terminate()
    print(f"No reply was crossed. The server's exit status: {server.returncode}")


if __name__ == "__main__":
    main(sys.argv[1])
