"""Every command, with its panel and its one line in `horoball --help`.

A panel is a folder here, and a command is a module in it. The module holds a function of the same name or, for
a group of commands, a Typer named `app`.
"""

PANELS = {
    "Simulate": {
        "demo": "Run private training, a Match and a campaign on the 2,469 households of the Complete Journey data.",
        "simulate": "Train a new deployment with one SDK phone for each person, or live it day by day.",
        "score": "Write the scores that these people's phones would give each category.",
        "load": "Find what a deployment will carry. Exits with 1 if a sum is wrong or a threshold is missed.",
        "evaluate": "Measure targeting against central baselines, and reproduce the paper's tables, in one process.",
        "embed": "Embed a taxonomy in the Poincare ball, with each category nearest to its ancestors.",
    },
    "Market": {
        "console": "Serve the web console, for marketers and operators, until stopped.",
        "match": "Estimate an audience's reach and describe it, from synthetic people. It costs no privacy.",
        "categories": "Search or browse the categories, and list the attributes, that an audience can name.",
        "segments": "List the segments that the evidence bears, each as an audience.",
        "synthesize": "Write a population folder of synthetic people.",
        "campaign": "Launch campaigns, and see whether they worked.",
        "audience": "Keep audiences for later.",
        "billing": "Your credit, your terms and your invoices.",
    },
    "Build an app": {
        "dev": "Run both servers, the console and a crowd that buys, until stopped. --check tests a port.",
        "phone": "One person's phone, in the terminal.",
    },
    "Operate": {
        "init": "Make a deployment: keys, certificates, databases and the first model.",
        "serve": "Run the coordinator, and the helper if it is in this deployment, until stopped.",
        "status": "Show the model, the plan, the budget, the helper's health and the latest rounds.",
        "accounts": "Total what people have earned and been paid, and what each marketer has been billed.",
        "helper": "The helper, for the second organisation to run on its own host.",
        "device": "Let phones in, and shut them out.",
        "key": "The API keys of marketers and operators.",
        "marketer": "Marketers' trust, credit limits and sponsors' names, and the least price.",
        "review": "Approve, reject and take down campaigns.",
        "invoice": "Invoice marketers, and record what they pay.",
        "round": "Open and close rounds ahead of their time.",
        "payout": "Pay people what they have earned.",
    },
    "Maintain": {
        "backup": "Back up each server in the folder, running or not.",
        "restore": "Make a deployment's or a helper's folder from a backup. Stop the old server first.",
        "recover": "Make stopped servers safe to start after their disk or database was put back by other means.",
        "model": "The versions of what has been learned.",
        "schema": "The taxonomy, the attributes, and which of them are sensitive.",
        "rotate": "Replace keys, certificates and tokens while the servers run.",
    },
}
