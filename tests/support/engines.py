"""Asking a backend as the harness does."""

import asyncio

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"


def ask(backend, *rounds):
    """Each round's requests at once, one round after another. Errors come back as values."""

    async def main():
        try:
            await backend.open()
            return [
                outcome
                for requests in rounds
                for outcome in await asyncio.gather(
                    *map(backend.ask, requests), return_exceptions=True
                )
            ]
        finally:
            await backend.close()

    return asyncio.run(main())
