using Tickhall.Games;
using Tickhall.Unity;
using UnityEngine;

namespace Tickhall.Samples
{
    /// <summary>The game's x and y are the ground's x and z.</summary>
    public sealed class FighterBinder : EntityBinder<Brawl.Fighter>
    {
        protected override void Show(Brawl.Fighter entity, GameObject view)
        {
            var pos = entity.Motion.Pos;
            view.transform.SetPositionAndRotation(new Vector3((float)pos.X, 1, (float)pos.Y), Quaternion.Euler(0, 90 - ((float)entity.Facing * Mathf.Rad2Deg), 0));
        }
    }
}
